package operator_test

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/chart"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

func TestPlanShowsARotationBeforeItIsMade(t *testing.T) {
	login := chart.Must(chart.New(nil, fstest.MapFS{
		"Chart.yaml": {Data: []byte("{apiVersion: v2, name: login, version: 1.0.0}")},
		"templates/secret.yaml": {Data: []byte(`{apiVersion: v1, kind: Secret, metadata: {name: login}, data: {password: ` +
			`{{ lookup "v1" "Secret" .Release.Namespace "login" | dig "data" "password" (randAlpha 16 | b64enc) }} }}`)},
	}, chart.Options{}))
	var renderer render = func(ctx context.Context, w *widget, _ reader) (objects, error) {
		manifests, err := login.Render(ctx, w, nil)
		return objects{Manifests: manifests}, err
	}
	s := newSpace(t)
	owner := &widget{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: "blog"}}
	password := func() string {
		var secret corev1.Secret
		s.must(s.get("login", &secret))
		return string(secret.Data["password"])
	}
	running := s.run(renderer)
	s.create(owner)
	reconciletest.Eventually(t, s.says("blog", apply.ReasonReady, ""))
	running.Quiet(t)
	running.Stop()
	before := password()
	s.plan(renderer).expect(t, 0)

	s.patch(owner, `{"metadata": {"annotations": {"`+chart.RotateAnnotation+`": "now"}}}`)
	planned := s.plan(renderer)
	planned.expect(t, 1, "Secret", "login", "data.password")
	if password() != before || strings.Contains(planned.stdout, before) {
		t.Errorf("the plan has changed the password, or shows it:\n%s", planned.stdout)
	}

	s.run(renderer)
	reconciletest.Eventually(t, func() error {
		if password() == before {
			return errors.New("the password is not rotated")
		}
		return nil
	})
}

// The test runs itself in a process of its own, since it sets the loggers of the process.
func TestWhatHelmLogsIsJSON(t *testing.T) {
	t.Parallel()
	const alone = "OPERATOR_TEST_ALONE"
	if os.Getenv(alone) != "" {
		operator.SetProcessLoggers(logr.FromSlogHandler(slog.NewJSONHandler(os.Stderr, nil)))
		log.Print("a warning")
		slog.Warn("a warning")
		return
	}
	self := exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name())
	var logged strings.Builder
	self.Env, self.Stderr = append(os.Environ(), alone+"=true"), &logged
	if err := self.Run(); err != nil || strings.Count(logged.String(), "a warning") != 2 {
		t.Fatalf("got %v and the log %s", err, &logged)
	}
	for line := range strings.Lines(logged.String()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("the log has the line %q", line)
		}
	}
}
