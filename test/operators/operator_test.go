package operators_test

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"net"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/yaml"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

// operator says how to install a real operator. Its files come from its Go module, and it has the administrator's rights.
type operator struct {
	// program is its name in bin/operators.
	program string
	// module is its Go module, which is pinned in hack/tools/<pinnedIn>. That is "operators" if pinnedIn is empty.
	module, pinnedIn string
	// crds and webhooks are paths in the module. The first may be a pattern, and the second is a kustomization.
	crds, webhooks string
	// config is the start of its configuration file. In it, $port is a free port, and $certs a directory with a certificate for 127.0.0.1.
	// Without one, each test runs the program for its own namespace.
	config string
	// prepare, if set, runs before the program, and is given the address of its webhooks.
	prepare func(e *env, address string)

	installed bool
}

// onlyWebhooks ends each configuration file, and turns the operator's other servers off.
const onlyWebhooks = `
metrics: {bindAddress: "0"}
health: {healthProbeBindAddress: "0"}
leaderElection: {leaderElect: false}
`

// install installs an operator for the whole cluster, once. Lockstep runs already, and so has to notice its kinds.
func (e *env) install(o *operator) {
	e.Helper()
	if o.installed {
		return
	}
	o.installed = true
	list := exec.CommandContext(e.Context(), "go", "list", "-m", "-f={{.Dir}}", o.module) //nolint:gosec // The module is a constant.
	list.Dir = testcluster.Path("hack", "tools", cmp.Or(o.pinnedIn, "operators"))
	out, err := list.Output()
	e.Must(err)
	dir := strings.TrimSpace(string(out))
	crds, err := filepath.Glob(filepath.Join(dir, o.crds))
	e.Must(err)
	e.Must(e.Cluster.InstallCRDs(crds...))
	if o.config == "" {
		return
	}

	ports, err := testcluster.FreePorts(1)
	e.Must(err)
	address := net.JoinHostPort("127.0.0.1", ports[0])
	e.registerWebhooks(o.program, filepath.Join(dir, o.webhooks), address)
	if o.prepare != nil {
		o.prepare(e, address)
	}
	settings := strings.NewReplacer("$port", ports[0], "$certs", strconv.Quote(e.Cluster.Dir)).Replace(o.config + onlyWebhooks)
	config, err := e.Cluster.WriteFile(o.program+"-*.yaml", []byte(settings))
	e.Must(err)
	process := e.run(o, "--config="+config, "--zap-log-level=info")
	authorities := x509.NewCertPool()
	authorities.AppendCertsFromPEM(e.Cluster.Config.CAData)
	e.Eventually(func() error {
		e.Must(process.Check())
		connection, err := (&tls.Dialer{Config: &tls.Config{RootCAs: authorities}}).DialContext(e.Context(), "tcp", address)
		if err != nil {
			return err
		}
		return connection.Close()
	})
}

// run keeps the developer's environment from the operator. With ENABLE_WEBHOOKS, KubeRay would listen on every interface.
func (e *env) run(o *operator, flags ...string) *testcluster.Process {
	e.Helper()
	return e.runWith(nil, o, flags...)
}

func (e *env) runWith(environment []string, o *operator, flags ...string) *testcluster.Process {
	e.Helper()
	process, err := e.Cluster.RunWithEnv(append(environment, "TMPDIR="+e.Cluster.Dir),
		testcluster.Path("bin", "operators", o.program), append(flags, "--kubeconfig="+e.Cluster.Kubeconfig)...)
	e.Must(err)
	return process
}

// registerWebhooks creates an operator's own webhook configurations, with its address in place of its Service.
func (e *env) registerWebhooks(name, kustomization, address string) {
	e.Helper()
	redirect := func(config *admissionv1.WebhookClientConfig) {
		*config = admissionv1.WebhookClientConfig{URL: new("https://" + address + *config.Service.Path), CABundle: e.Cluster.Config.CAData}
	}
	for document := range strings.SplitSeq(e.Kubectl("kustomize", kustomization), "\n---\n") {
		switch {
		case strings.Contains(document, "kind: MutatingWebhookConfiguration"):
			var config admissionv1.MutatingWebhookConfiguration
			e.Must(yaml.Unmarshal([]byte(document), &config))
			for i := range config.Webhooks {
				redirect(&config.Webhooks[i].ClientConfig)
			}
			config.Name = name
			e.Create(&config)
		case strings.Contains(document, "kind: ValidatingWebhookConfiguration"):
			var config admissionv1.ValidatingWebhookConfiguration
			e.Must(yaml.Unmarshal([]byte(document), &config))
			for i := range config.Webhooks {
				redirect(&config.Webhooks[i].ClientConfig)
			}
			config.Name = name
			e.Create(&config)
		}
	}
}
