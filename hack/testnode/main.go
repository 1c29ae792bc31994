//go:build linux

// Command testnode is what package realnode runs inside new namespaces. It is not for use by hand.
//
//	testnode enter NAME WEIGHT PROGRAM ARGUMENTS...   finish a sandbox, and run a program in it
//	testnode agent GPUS                               be process 1 of a node
package main

import (
	"errors"
	"log"
	"os"
	"strconv"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster/realnode/agent"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/realnode/sandbox"
)

func main() {
	log.Fatalln("testnode:", run(os.Args[1:]))
}

func run(args []string) error {
	switch {
	case len(args) > 0 && args[0] == sandbox.EnterCommand:
		return sandbox.Enter(args[1:])
	case len(args) == 2 && args[0] == agent.RunCommand:
		gpus, err := strconv.Atoi(args[1])
		if err != nil {
			return err
		}
		return agent.Run(gpus)
	default:
		return errors.New("only `make test-nodes` runs this program")
	}
}
