package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
)

func recordConfig(t tree) error { return t.saveVersion("config/scheduler.yaml", "config/scheduler") }

// checkConfigs has the scheduler load each released configuration. With --write-config-to, it exits once it has
// built its plugins. Until then it only asks the API server about itself.
func checkConfigs(t tree) (breaks []string, err error) {
	configs, err := t.glob(recordDir + "config/*.yaml")
	if err != nil {
		return nil, err
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Path == "/version" {
			_, _ = io.WriteString(w, `{"major": "1", "minor": "37"}`)
			return
		}
		_, _ = io.WriteString(w, `{"kind": "APIResourceList", "apiVersion": "v1"}`)
	}))
	defer server.Close()
	for _, config := range configs {
		_, _, err := t.run("bin/"+scheduler, "--config="+config, "--write-config-to="+os.DevNull, "--master="+server.URL, "--secure-port=0")
		if err != nil {
			breaks = append(breaks, err.Error())
		}
	}
	return breaks, nil
}
