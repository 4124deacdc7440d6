package main

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// TestLifeOfAWebsite drives one site with kubectl. Each step starts where the last
// one ended, with the operator quiet.
func TestLifeOfAWebsite(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var password string
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"it is ready once the kubelet has done its part", func(t *testing.T) {
			s.isCreated(t)
			password = s.password(t)
		}},
		{"drift is repaired", s.isRepaired},
		{"pages change without a rollout", s.changesPages},
		{"an immutable ConfigMap is recreated", s.recreatesContent},
		{"a bad page name is reported and harms nothing", s.refusesBadPage},
		{"a change of its Secret restarts the servers", s.followsSecret},
		{"a missing Secret is waited for", s.awaitsSecret},
		{"a new image waits for its migration", s.upgrades},
		{"a part that is switched off is pruned", s.prunes},
		{"a restart of the operator writes nothing", s.survivesRestart},
		{"the password has neither changed nor leaked", func(t *testing.T) { s.keepsSecret(t, password) }},
		{"its objects go with it", s.isDeleted},
	} {
		if !t.Run(step.name, step.run) {
			return
		}
	}
}

func (s *site) isCreated(t *testing.T) {
	s.kubectl(t, "apply", "--filename=sample.yaml")
	wait := s.KubectlCommand(t.Context(), "wait", "--for=condition=Ready", "website/blog", "--timeout=10m", "--namespace="+s.namespace)
	waited := make(chan error, 1)
	go func() { waited <- wait.Run() }()

	s.settles(t, apply.ReasonProgressing, "waiting for Job")
	s.wrote(t, "Created Job")
	s.migrate(t)
	s.settles(t, apply.ReasonProgressing, "waiting for Deployment")
	s.wrote(t, "Created Secret", "Created ConfigMap", "Created Service", "Created Deployment", "Created Ingress")
	select {
	case err := <-waited:
		t.Fatalf("kubectl wait ended before any server was ready; error: %v", err)
	default:
	}

	s.serve(t)
	if err := <-waited; err != nil {
		t.Fatalf("kubectl wait: %v", err)
	}
	s.wrote(t)
	table := strings.Fields(s.kubectl(t, "get", "websites"))
	want := []string{"NAME", "READY", "REASON", "URL", "AGE", "blog", "True", "Ready", "http://blog.example.com"}
	if diff := cmp.Diff(want, table[:len(table)-1]); diff != "" {
		t.Errorf("kubectl get differs (-want +got):\n%s", diff)
	}
}

func (s *site) isRepaired(t *testing.T) {
	s.kubectl(t, "patch", "configmap/blog", `--patch={"data": {"index.html": "defaced"}}`)
	s.kubectl(t, "wait", "configmap/blog", `--for=jsonpath={.data.index\.html}=<h1>Hello</h1>`, "--timeout=2m")
	s.settles(t, apply.ReasonReady, "")
	s.wrote(t, "Updated ConfigMap")

	s.kubectl(t, "delete", "service/blog", "--wait=false")
	s.kubectl(t, "wait", "service/blog", "--for=create", "--timeout=2m")
	s.settles(t, apply.ReasonReady, "")
	s.wrote(t, "Created Service")
}

func (s *site) changesPages(t *testing.T) {
	s.setSpec(t, `"pages": {"index.html": null, "about.html": "$(HOME) {{ . }} %s"}`)
	s.settles(t, apply.ReasonReady, "")
	s.wrote(t, "Updated ConfigMap")
	s.expect(t, "configmap/blog", ".data", `{"about.html":"$(HOME) {{ . }} %s"}`)
}

func (s *site) recreatesContent(t *testing.T) {
	s.kubectl(t, "patch", "configmap/blog", `--patch={"immutable": true}`)
	s.operator.Quiet(t)
	s.setSpec(t, `"pages": {"about.html": "About"}`)
	s.settles(t, apply.ReasonReady, "")
	s.wrote(t, "Recreated ConfigMap")
	s.expect(t, "configmap/blog", ".data", `{"about.html":"About"}`)
}

func (s *site) refusesBadPage(t *testing.T) {
	s.setSpec(t, `"pages": {"../up": "x"}`)
	reconciletest.Eventually(t, s.says(t.Context(), apply.ReasonApplyFailed, "../up"))
	s.expect(t, "configmap/blog", ".data", `{"about.html":"About"}`)

	s.setSpec(t, `"pages": {"../up": null}`)
	s.settles(t, apply.ReasonReady, "")
	s.wrote(t)
}

func (s *site) followsSecret(t *testing.T) {
	s.kubectl(t, "patch", "secret/blog-env", `--patch={"stringData": {"DATABASE_PASSWORD": "rotated-value"}}`)
	s.serve(t)
	s.wrote(t, "Updated Deployment")
}

func (s *site) awaitsSecret(t *testing.T) {
	s.kubectl(t, "delete", "secret/blog-env")
	s.settles(t, operator.ReasonInputMissing, "spec.envSecretName: Secret "+s.namespace+"/blog-env")
	s.wrote(t)

	s.kubectl(t, "create", "secret", "generic", "blog-env", "--from-literal=DATABASE_PASSWORD=restored-value")
	s.serve(t)
	s.wrote(t, "Updated Deployment")
}

func (s *site) upgrades(t *testing.T) {
	const imagePath = ".spec.template.spec.containers[0].image"
	before := s.field(t, "deployment/blog", imagePath)
	s.setSpec(t, `"image": "blog:2"`)
	s.settles(t, apply.ReasonProgressing, "waiting for Job")
	mend := s.nodes.Fail(podsOf("migration"))
	s.settles(t, apply.ReasonHookFailed, apply.RetryAnnotation)
	mend()
	s.wrote(t, "Created Job")
	s.expect(t, "deployment/blog", imagePath, before)

	s.kubectl(t, "annotate", "website/blog", apply.RetryAnnotation+"=1")
	s.migrate(t)
	s.serve(t)
	s.wrote(t, "Created Job", "Updated Deployment")
	s.expect(t, "deployment/blog", imagePath, "blog:2")
}

func (s *site) prunes(t *testing.T) {
	s.setSpec(t, `"host": null`)
	s.settles(t, apply.ReasonReady, "")
	s.wrote(t, "Deleted Ingress")
	s.expect(t, "website/blog", ".status.url", "http://blog."+s.namespace+".svc")
	if left := s.kubectl(t, "get", "ingresses", "--output=name"); left != "" {
		t.Errorf("left over: %s", left)
	}
}

func (s *site) survivesRestart(t *testing.T) {
	s.operator.Stop()
	s.log += s.operator.Log()
	s.passes.Store(0)
	s.operator = s.operator.Restart(s.life)
	reconciletest.Eventually(t, func() error {
		if s.passes.Load() == 0 {
			return errors.New("the new operator has made no pass")
		}
		return nil
	})
	s.settles(t, apply.ReasonReady, "")
	if writes := s.operator.Requests(reconciletest.Write); len(writes) > 0 {
		t.Errorf("it sent %v", writes)
	}
}

func (s *site) keepsSecret(t *testing.T, password string) {
	if s.password(t) != password {
		t.Error("the password has changed")
	}
	visible := s.log + s.operator.Log() + s.kubectl(t, "get", "websites,deployments,jobs,configmaps,events", "--output=json") +
		s.field(t, "secret/blog-admin", ".metadata")
	for _, value := range []string{password, "change-me", "rotated-value", "restored-value"} {
		if strings.Contains(visible, value) || strings.Contains(visible, base64.StdEncoding.EncodeToString([]byte(value))) {
			t.Errorf("%q shows outside its Secret's data", value)
		}
	}
}

func (s *site) isDeleted(t *testing.T) {
	s.kubectl(t, "delete", "website/blog", "--timeout=2m")
	s.operator.Converges(t, func() error {
		left := s.kubectl(t, "get", "configmaps,secrets,services,deployments,jobs,ingresses,pods", "--output=name")
		if left != "secret/blog-env\n" {
			return fmt.Errorf("want only the user's own Secret, have:\n%s", left)
		}
		return nil
	})
	s.wrote(t)
}
