package generator_test

import (
	"slices"
	"strings"
	"testing"
)

func TestWebhooksPageAddsAVersion(t *testing.T) {
	r := newReader(t)
	r.run("go mod init example.com/web")
	r.run("go get -tool " + modulePath + "/generator/cmd/reconciler-gen")
	r.run("go tool reconciler-gen new Website --group web.example.com && go mod tidy")
	for _, b := range blocks(readDoc(t, "docs/webhooks.md")) {
		switch b.language {
		case "yaml": // It is a part of what new has written.
			expectIn(t, r.run("cat codegen.yaml")+"\n", slices.Collect(strings.Lines(b.text))...)
		case "sh":
			r.run(b.text)
		}
	}
	expectIn(t, r.run("go mod tidy && go test ./api/..."), "ok  \texample.com/web/api/v2")
}
