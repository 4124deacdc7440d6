package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"github.com/reconcilergen/reconciler-gen/generator/internal/config"
)

const clean = `output: gen
context: false
resources:
  - package: k8s.io/api/core/v1
    kinds:
      - Event
  - package: k8s.io/api/events/v1
    kinds:
      - Event
    name: events
`

// read returns the config and its faults, without the name of the file.
func read(t *testing.T, content, header string) (*config.Config, string) {
	t.Helper()
	dir := t.TempDir()
	file := filepath.Join(dir, "codegen.yaml")
	for name, content := range map[string]string{file: content, filepath.Join(dir, "header.txt"): header} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	cfg, report, err := config.Read(file)
	if err == nil {
		err = report.Err()
	}
	if err != nil {
		return cfg, strings.NewReplacer(file+":", "", dir+string(filepath.Separator), "").Replace(err.Error())
	}
	return cfg, ""
}

func utf16(t *testing.T, s string) string {
	t.Helper()
	encoded, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestEveryWayToWriteAConfigReadsAlike(t *testing.T) {
	event := []config.Text{{Value: "Event"}}
	want := &config.Config{Output: config.Text{Value: "gen"}, Manifests: config.Text{Value: "config"}, Resources: []config.Resource{
		{Package: config.Text{Value: "k8s.io/api/core/v1"}, Kinds: event},
		{Package: config.Text{Value: "k8s.io/api/events/v1"}, Kinds: event, Name: config.Text{Value: "events"}},
	}}
	for name, content := range map[string]string{
		"clean":              clean,
		"CRLF":               strings.ReplaceAll(clean, "\n", "\r\n"),
		"BOM":                "\ufeff" + clean,
		"UTF-16":             utf16(t, clean),
		"document markers":   "---\n" + clean + "---\n# nothing more\n",
		"comments":           "# first\n" + strings.ReplaceAll(clean, "\n", " # why\n"),
		"no final newline":   strings.TrimSpace(clean),
		"kind with no list":  strings.ReplaceAll(clean, "\n      -", ""),
		"flow style or JSON": `{"output": "gen", context: false, resources: [{package: k8s.io/api/core/v1, kinds: [Event]}, {package: 'k8s.io/api/events/v1', kinds: [Event], name: events}]}`,
		"anchors":            "output: gen\ncontext: false\nresources:\n- {package: k8s.io/api/core/v1, kinds: &k [Event]}\n- {package: k8s.io/api/events/v1, kinds: *k, name: events}",
		"merge key":          "output: gen\ncontext: false\nresources:\n- &core {package: k8s.io/api/core/v1, kinds: [Event]}\n- {<<: *core, package: k8s.io/api/events/v1, name: events}",
	} {
		t.Run(name, func(t *testing.T) {
			got, faults := read(t, content, "")
			if faults != "" {
				t.Fatal(faults)
			}
			if diff := cmp.Diff(want, got, cmpopts.IgnoreTypes(config.Position{}), cmpopts.IgnoreFields(config.Config{}, "File")); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestFaultsNameTheirPlaceAndTheFix(t *testing.T) {
	const resources = "resources: [{package: ./api}]\n"
	for _, test := range []struct{ name, content, want string }{
		{"only comments", "# later\n", `1:1: the config is empty; it needs at least "resources: [{package: k8s.io/api/core/v1}]"`},
		{"a list", "- package: ./api", `1:1: the config must be a mapping with the key "resources"`},
		{"no resources", "output: gen", `1:1: the config needs the key "resources"`},
		{"a misspelt key is one fault", "Resources: []", `1:1: unknown key "Resources" in the config; did you mean "resources"?`},
		{"a far key", resources + "mocks: true", `2:1: unknown key "mocks" in the config; choose from chart, context, controllers, header, manifests, namespace, operator, output, reference, resources`},
		{"a key twice", resources + resources, `2:1: key "resources" is already set on line 1; remove one`},
		{"two documents", resources + "---\n" + resources, "2:1: a second YAML document begins here; merge it into the first"},
		{"a tab", "resources:\n\t- package: ./api", "2:1: invalid YAML: found character that cannot start any token; indent with spaces, not tabs, and remove any ``` fence"},
		{"a no-break space", "output:\u00a0gen\n" + resources, "2:1: invalid YAML: mapping values are not allowed in this context; check the indentation, and that a plain space follows each colon, here and on the line above"},
		{"a no-break space in an entry", "resources:\n- package:\u00a0./api", `2:3: an entry of resources must be a mapping with the key "package"; a no-break space follows its colon, so type a plain one`},
		{"a forgotten dash", "resources:\n  package: ./api", `2:3: resources must be a list of at least one entry, such as "- package: k8s.io/api/core/v1"`},
		{"a bare package", "resources: [./api]", `1:13: an entry of resources must be a mapping with the key "package"`},
		{"no kinds", "resources: [{package: ./api, kinds: []}]", "1:37: kinds is empty; list some, or remove the key to get every kind"},
		{"kinds in one string", "resources:\n- package: ./api\n  kinds: Pod, Job", `3:10: kind "Pod, Job" must be letters and digits; write several as [Secret, ConfigMap]`},
		{"backslashes", `resources: [{package: .\api}]`, "1:23: package must use forward slashes, so that it works on every system"},
		{"a version", "resources: [{package: k8s.io/api@v1}]", `1:23: package "k8s.io/api@v1" has a version; leave that to go.mod`},
		{"a flag", "resources: [{package: -json}]", `1:23: package "-json" is neither an import path nor a folder such as ./api/v1`},
		{"a query", "resources: [{package: file=x.go}]", `1:23: package "file=x.go" is neither an import path nor a folder such as ./api/v1`},
		{"code in a name", `resources: [{package: ./api, name: "a*/\"\nb"}]`, `1:36: name "a*/\"\nb" must be lower-case letters and digits and begin with a letter, such as webv1`},
		{"a merged scalar", "resources: [{package: ./api, <<: x}]", `1:34: "<<" can merge only mappings`},
		{"a fault behind two aliases", "resources: [&a {package: 1}, *a, *a]", "1:26: package must be a string"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if _, got := read(t, test.content, ""); got != test.want {
				t.Errorf("got  %s\nwant %s", got, test.want)
			}
		})
	}
}

func TestOversizedInputIsRefused(t *testing.T) {
	var laughs strings.Builder
	laughs.WriteString("resources:\n- &a0 {package: ./api}\n")
	for i := range 60 {
		fmt.Fprintf(&laughs, "- &a%d {<<: [*a%[2]d, *a%[2]d]}\n", i+1, i)
	}
	const tooMany = "the config holds more than the limit of 50000 values, counting what aliases repeat"
	for _, test := range []struct{ name, content, header, want string }{
		{"100 MB", clean + strings.Repeat("#", 100<<20), "", "codegen.yaml is larger than the limit of 1 MiB"},
		{"a large header", clean + "header: header.txt", strings.Repeat("x", 2<<20), "header.txt is larger than the limit of 1 MiB"},
		{"merges that double", laughs.String(), "", tooMany},
		{"a merge of itself", "resources: [&a {package: ./api, <<: *a}]", "", tooMany},
		{"aliases of a long list", "resources: [&a {package: ./api, kinds: [" + strings.Repeat("A,", 40_000) + "]}" + strings.Repeat(",*a", 40_000) + "]", "", tooMany},
	} {
		t.Run(test.name, func(t *testing.T) {
			if _, got := read(t, test.content, test.header); !strings.HasSuffix(got, test.want) || strings.Contains(got, "\n") {
				t.Errorf("got %.300q, want the one fault %q", got, test.want)
			}
		})
	}
}

func TestReadingTenTimesAsMuchTakesTenTimesTheMemory(t *testing.T) {
	allocated := func(entries int) float64 {
		content := "resources:\n" + strings.Repeat("- {package: k8s.io/api/core/v1, kinds: [Pod, Secret], name: corev1}\n", entries)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		if _, faults := read(t, content, ""); faults != "" {
			t.Fatal(faults)
		}
		runtime.ReadMemStats(&after)
		return float64(after.TotalAlloc - before.TotalAlloc)
	}
	if growth := allocated(5000) / allocated(500); growth > 15 {
		t.Errorf("memory grew %.0f times", growth)
	}
}

func FuzzConfig(f *testing.F) {
	f.Add(clean, "")
	f.Add("header: header.txt\nresources:\n- &a {package: ./api, kinds: Pod, deepcopy: true}\n- {<<: [*a], name: b}\n---\n", "/* Copyright YEAR */")
	f.Fuzz(func(t *testing.T, content, header string) {
		if strings.Count(content, "header") > strings.Count(content, "header: header.txt\n") || strings.Contains(content, `\`) {
			return // It could name any file of this machine.
		}
		cfg, faults := read(t, content, header)
		if faults != "" {
			return
		}
		if len(cfg.Resources) == 0 {
			t.Error("a config with no resources has no fault")
		}
		for _, r := range cfg.Resources {
			if r.Package.Value == "" || strings.HasPrefix(r.Package.Value, "-") || r.Name.Value != "" && !config.IsName(r.Name.Value) {
				t.Errorf("%+v has no fault", r)
			}
		}
	})
}
