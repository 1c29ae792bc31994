package testcluster

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	certutil "k8s.io/client-go/util/cert"
)

// credentials are made afresh for each cluster. One key pair serves every listener and signs ServiceAccount tokens.
type credentials struct {
	token                        string
	cert                         []byte
	tokenFile, certFile, keyFile string
}

func writeCredentials(dir string) (credentials, error) {
	cert, key, err := certutil.GenerateSelfSignedCertKey(loopback, []net.IP{net.ParseIP(ServiceIP)}, nil)
	if err != nil {
		return credentials{}, fmt.Errorf("generate a certificate: %w", err)
	}
	c := credentials{
		token:     rand.Text(),
		cert:      cert,
		tokenFile: filepath.Join(dir, "tokens.csv"),
		certFile:  filepath.Join(dir, "tls.crt"),
		keyFile:   filepath.Join(dir, "tls.key"),
	}
	return c, errors.Join(
		os.WriteFile(c.tokenFile, []byte(c.token+",admin,admin,system:masters\n"), 0o600),
		os.WriteFile(c.certFile, cert, 0o600),
		os.WriteFile(c.keyFile, key, 0o600),
	)
}

// servingFlags make a Kubernetes component listen on loopback with the cluster's certificate.
func (c credentials) servingFlags(port string) []string {
	return []string{
		"--bind-address=" + loopback,
		"--secure-port=" + port,
		"--tls-cert-file=" + c.certFile,
		"--tls-private-key-file=" + c.keyFile,
	}
}

// WriteKubeconfig returns the path of a new kubeconfig for host, which is Config.Host or a proxy in front of it.
// The token may be a ServiceAccount's.
func (c *Cluster) WriteKubeconfig(host, token string) (string, error) {
	content, err := c.kubeconfig(host, &clientcmdapi.AuthInfo{Token: token})
	if err != nil {
		return "", err
	}
	return c.WriteFile("kubeconfig-*", content)
}

// KubeletKubeconfig returns the content of a kubeconfig whose requests have only the rights of one node.
func (c *Cluster) KubeletKubeconfig(node string) ([]byte, error) {
	return c.kubeconfig(c.Config.Host, &clientcmdapi.AuthInfo{
		Token:             c.credentials.token,
		Impersonate:       "system:node:" + node,
		ImpersonateGroups: []string{"system:nodes"},
	})
}

func (c *Cluster) kubeconfig(host string, user *clientcmdapi.AuthInfo) ([]byte, error) {
	const name = "lockstep"
	config := clientcmdapi.NewConfig()
	config.Clusters[name] = &clientcmdapi.Cluster{Server: host, CertificateAuthorityData: c.credentials.cert}
	config.AuthInfos[name] = user
	config.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
	config.CurrentContext = name
	content, err := clientcmd.Write(*config)
	if err != nil {
		return nil, fmt.Errorf("encode a kubeconfig: %w", err)
	}
	return content, nil
}

// WriteFile stores content in Dir and returns its path. The * in pattern is replaced to make the name unique.
func (c *Cluster) WriteFile(pattern string, content []byte) (string, error) {
	file, err := os.CreateTemp(c.Dir, pattern)
	if err != nil {
		return "", err
	}
	_, err = file.Write(content)
	return file.Name(), errors.Join(err, file.Close())
}
