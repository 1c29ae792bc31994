package testcluster

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
)

const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: Metadata
    userGroups: ["system:serviceaccounts:%s"]
`

// audit returns the flags that make the API server log the requests of a namespace's ServiceAccounts.
func (c *Cluster) audit(namespace string) ([]string, error) {
	if namespace == "" {
		return nil, nil
	}
	c.auditLog = filepath.Join(c.Dir, "audit.log")
	policy, err := c.WriteFile("audit-*.yaml", fmt.Appendf(nil, auditPolicy, namespace))
	return []string{"--audit-policy-file=" + policy, "--audit-log-path=" + c.auditLog}, err
}

// ForgiveDenials makes Check leave out the requests that have been denied so far, such as those of a release that is being uninstalled.
func (c *Cluster) ForgiveDenials() error {
	log, err := os.ReadFile(c.auditLog)
	if err != nil {
		return err
	}
	c.auditForgiven.Store(int64(bytes.LastIndexByte(log, '\n') + 1))
	return nil
}

// denial returns the first audited request that authorization refused. The log shows it even where its sender swallows the error.
func (c *Cluster) denial() error {
	if c.auditLog == "" {
		return nil
	}
	forgiven := c.auditForgiven.Load()
	log, err := os.ReadFile(c.auditLog)
	if err != nil {
		return err
	}
	for line := range bytes.Lines(log[forgiven:]) {
		if !bytes.Contains(line, []byte(`"authorization.k8s.io/decision":"forbid"`)) || !bytes.HasSuffix(line, []byte("\n")) {
			continue
		}
		var event auditv1.Event
		if err := json.Unmarshal(line, &event); err != nil {
			return err
		}
		return fmt.Errorf("a permission is missing: %s may not %s %s", event.User.Username, event.Verb, event.RequestURI)
	}
	return nil
}
