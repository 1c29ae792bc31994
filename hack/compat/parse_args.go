//go:build ignore

// This program runs in the product's module, which hack/compat does not import. It prints as JSON what ParseArgs makes of its argument.
package main

import (
	"encoding/json"
	"log"
	"os"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
)

func main() {
	args, err := configv1.ParseArgs([]byte(os.Args[1]))
	if err != nil {
		log.Fatal(err)
	}
	if err := json.NewEncoder(os.Stdout).Encode(args); err != nil {
		log.Fatal(err)
	}
}
