package generator_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

func TestStatefulPageCompiles(t *testing.T) {
	r := newReader(t)
	r.run("go mod init example.com/db")
	r.run("go get -tool " + modulePath + "/generator/cmd/reconciler-gen")
	r.follow(readDoc(t, "docs/stateful.md"))
	r.run("go mod tidy && go vet .")
}

func TestProductionPageRunsOnTheWebsiteExample(t *testing.T) {
	r, example := newReader(t), filepath.Join(repositoryRoot(t), "examples", "website")
	run(t, example, nil, "go", "build", "-o", filepath.Join(r.dir, "website-operator"))
	if err := os.CopyFS(filepath.Join(r.dir, "config"), os.DirFS(filepath.Join(example, "config"))); err != nil {
		t.Fatal(err)
	}
	r.write("sample.yaml", readDoc(t, "examples/website/sample.yaml"))
	r.run("kubectl apply --server-side -f config/web.example.com_websites.yaml && kubectl wait crd --all --for=condition=Established")
	reconciletest.PlayNodes(t, r.cluster)
	r.start("./website-operator --probe-address=0")
	r.run("kubectl apply -f sample.yaml && kubectl wait website blog --for=condition=Ready --timeout=2m")

	page := readDoc(t, "docs/production.md")
	expectIn(t, r.follow(page), "1 owner: 0 to change, 1 unchanged")
	defined := readDoc(t, "runtime/apply/internal/report/metrics.go")
	for _, match := range regexp.MustCompile(`reconciler_gen_apply_(\w+)`).FindAllStringSubmatch(page, -1) {
		expectIn(t, defined, `"`+match[1]+`"`)
	}
}
