package mirror

import (
	"errors"
	"fmt"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// KubeconfigKey is where a member's Secret has its kubeconfig.
const KubeconfigKey = "kubeconfig"

// parseKubeconfig takes only a self-contained kubeconfig. Any other would let the
// author of a Secret run commands in the operator's container, or send its files to a server of theirs.
func parseKubeconfig(data []byte) (*rest.Config, error) {
	if len(data) == 0 {
		return nil, fmt.Errorf("the Secret has no key %q", KubeconfigKey)
	}
	kubeconfig, err := clientcmd.Load(data)
	if err != nil {
		return nil, errors.New("the kubeconfig cannot be parsed") // The parser's message may quote credentials.
	}
	if field := reachesOut(kubeconfig); field != "" {
		return nil, fmt.Errorf("the kubeconfig sets %s, which runs a command or reads a local file: "+
			"embed the credentials", field)
	}
	loaded := clientcmd.NewNonInteractiveClientConfig(*kubeconfig, "", &clientcmd.ConfigOverrides{}, nil)
	config, err := loaded.ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig is incomplete: %w", err)
	}
	config.QPS = -1 // Leave fairness to the server, as controller-runtime does.
	return config, nil
}

// reachesOut returns a field that refers to something outside the kubeconfig, or "".
func reachesOut(kubeconfig *clientcmdapi.Config) string {
	for _, user := range kubeconfig.AuthInfos {
		switch {
		case user.Exec != nil:
			return "exec"
		case user.AuthProvider != nil:
			return "auth-provider"
		case user.TokenFile != "":
			return "tokenFile"
		case user.ClientCertificate != "":
			return "client-certificate"
		case user.ClientKey != "":
			return "client-key"
		}
	}
	for _, cluster := range kubeconfig.Clusters {
		if cluster.CertificateAuthority != "" {
			return "certificate-authority"
		}
	}
	return ""
}
