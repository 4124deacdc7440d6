package chart_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
)

// A model is a chart and its values, in a form that is easy to edit as maintainers and users do.
type model struct {
	name string
	// prefixed says that the names of objects begin with the chart's name.
	prefixed bool
	keys     []modelKey
	// file has the number of the file that holds each Secret.
	file [3]int

	greeting int
	// off are the features that are switched off.
	off []int
	// users have names and a key by name, and shards have neither: their keys go by position.
	users  []int
	shards []shard
	lastID int
}

// A modelKey is a key of a Secret with a generated value.
type modelKey struct {
	id, secret int
	name       string
	length     int
	// style says where the call is, filter what is done to its result, and variable names its variable or helper.
	style, filter, variable int
	// above is how many plain lines are above it.
	above int
	// optional says that a value can switch it off, and readBack that the chart looks it up before it makes one.
	optional, readBack bool
	// inConfig says that it is a line of the Secret's configuration file, and no key of its own.
	inConfig bool
}

type shard struct{ id, port int }

const (
	inline = iota
	inVariable
	inOwnHelper
	inSharedHelper
	styles
)

var (
	filters     = []string{"", "", " | lower", " | sha256sum | trunc 24", " | b64enc"}
	secretNames = []string{"db", "cache", "admin"}
	keyNames    = []string{"password", "token", "secret-key", "salt", "cookie", "replication"}
)

func (m model) clone() model {
	m.keys, m.off, m.users, m.shards = slices.Clone(m.keys), slices.Clone(m.off), slices.Clone(m.users), slices.Clone(m.shards)
	return m
}

func (m *model) newID() int {
	m.lastID++
	return m.lastID
}

func (m *model) objectName(name string) string {
	if m.prefixed {
		return m.name + "-" + name
	}
	return name
}

func (m *model) addKey(r *rand.Rand) {
	key := modelKey{
		id: m.newID(), secret: r.IntN(len(secretNames)), name: keyNames[r.IntN(len(keyNames))], length: 10 + r.IntN(20),
		style: r.IntN(styles), filter: r.IntN(len(filters)), readBack: r.IntN(5) == 0, inConfig: r.IntN(4) == 0,
	}
	key.readBack = key.readBack && !key.inConfig
	isSame := func(other modelKey) bool {
		return other.secret == key.secret && other.name == key.name && !other.inConfig
	}
	if key.inConfig || !slices.ContainsFunc(m.keys, isSame) {
		m.keys = slices.Insert(m.keys, r.IntN(len(m.keys)+1), key)
	}
}

func (m *model) anyKey(r *rand.Rand) *modelKey { return &m.keys[r.IntN(len(m.keys))] }

// edits are what a step may do to a model.
var edits = map[string]func(*model, *rand.Rand){
	"add a key":         (*model).addKey,
	"add a line":        func(m *model, r *rand.Rand) { m.anyKey(r).above++ },
	"wrap a line":       func(m *model, r *rand.Rand) { m.anyKey(r).optional = true },
	"move a call":       func(m *model, r *rand.Rand) { m.anyKey(r).style = r.IntN(styles) },
	"rename a variable": func(m *model, r *rand.Rand) { m.anyKey(r).variable++ },
	"change a length":   func(m *model, r *rand.Rand) { m.anyKey(r).length = 10 + r.IntN(20) },
	"change a filter":   func(m *model, r *rand.Rand) { m.anyKey(r).filter = r.IntN(len(filters)) },
	"split a file":      func(m *model, r *rand.Rand) { m.file[r.IntN(len(m.file))] = r.IntN(4) },
	"rename the chart":  func(m *model, _ *rand.Rand) { m.name = fmt.Sprint("app", m.newID()) },
	"move a line": func(m *model, r *rand.Rand) {
		i, j := r.IntN(len(m.keys)), r.IntN(len(m.keys))
		m.keys[i], m.keys[j] = m.keys[j], m.keys[i]
	},

	"change a value": func(m *model, _ *rand.Rand) { m.greeting++ },
	"switch a feature": func(m *model, r *rand.Rand) {
		key := m.anyKey(r)
		if at := slices.Index(m.off, key.id); at >= 0 {
			m.off = slices.Delete(m.off, at, at+1)
		} else if key.optional {
			m.off = append(m.off, key.id)
		}
	},
	"add a user":     func(m *model, r *rand.Rand) { m.users = slices.Insert(m.users, r.IntN(len(m.users)+1), m.newID()) },
	"remove a user":  func(m *model, r *rand.Rand) { m.users = removeAny(m.users, r) },
	"remove a shard": func(m *model, r *rand.Rand) { m.shards = removeAny(m.shards, r) },
	"add a shard": func(m *model, r *rand.Rand) {
		m.shards = slices.Insert(m.shards, r.IntN(len(m.shards)+1), shard{id: m.newID()})
	},
	"edit a shard": func(m *model, r *rand.Rand) {
		if len(m.shards) > 0 {
			m.shards[r.IntN(len(m.shards))].port++
		}
	},
}

func removeAny[T any](items []T, r *rand.Rand) []T {
	if len(items) == 0 {
		return nil
	}
	at := r.IntN(len(items))
	return slices.Delete(items, at, at+1)
}

func (m *model) values() string {
	values := map[string]any{"greeting": fmt.Sprint("hello-", m.greeting)}
	var users, shards []any
	for _, id := range m.users {
		users = append(users, map[string]any{"name": fmt.Sprint("user", id)})
	}
	for _, s := range m.shards {
		shards = append(shards, map[string]any{"host": fmt.Sprint("host", s.id), "port": s.port})
	}
	for _, id := range m.off {
		values[fmt.Sprint("off", id)] = true
	}
	values["users"], values["shards"] = users, shards
	encoded, _ := json.Marshal(values) // They are plain.
	return string(encoded)
}

func (m *model) source() fs.FS {
	texts := map[string]string{
		"Chart.yaml":          fmt.Sprintf("{apiVersion: v2, name: %s, version: 1.0.0}", m.name),
		"templates/_keys.tpl": `{{ define "shared" }}{{ randAlphaNum . }}{{ end }}`,
		"templates/items.yaml": secretHead(m.objectName("items")) + `
{{- range .Values.users }}
  {{ .name }}: {{ randAlphaNum 12 | quote }}
{{- end }}
{{- range $i, $shard := .Values.shards }}
  shard-{{ $i }}: {{ randAlphaNum 12 | quote }}
{{- end }}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`,
	}
	for secret, name := range secretNames {
		name = m.objectName(name)
		head := fmt.Sprintf("---\n{{- $live := (lookup `v1` `Secret` .Release.Namespace %q).data | default dict }}\n", name)
		body, config := "", "\n  config: |\n    greeting={{ .Values.greeting }}"
		for _, key := range m.keys {
			if key.secret != secret {
				continue
			}
			declaration, helper, line := key.template()
			head += declaration
			texts["templates/_keys.tpl"] += helper
			if key.inConfig {
				config += line
			} else {
				body += line
			}
		}
		texts[fmt.Sprintf("templates/part%d.yaml", m.file[secret])] += head + secretHead(name) + body + config + "\n"
	}
	archive := ""
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		archive += "-- " + name + " --\n" + texts[name] + "\n"
	}
	return files(archive)
}

func secretHead(name string) string {
	return "apiVersion: v1\nkind: Secret\nmetadata: {name: " + name + "}\nstringData:\n  plain: text"
}

// template returns the key's text for the top of the file, for the file of helpers, and for the Secret.
func (k modelKey) template() (declaration, helper, line string) {
	call, name := fmt.Sprint("randAlphaNum ", k.length), fmt.Sprintf("key%dv%d", k.id, k.variable)
	switch k.style {
	case inVariable:
		declaration, call = fmt.Sprintf("{{- $%s := %s }}\n", name, call), "$"+name
	case inOwnHelper:
		helper, call = fmt.Sprintf("{{ define %q }}{{ %s }}{{ end }}", name, call), fmt.Sprintf("include %q .", name)
	case inSharedHelper:
		call = fmt.Sprint(`include "shared" `, k.length)
	}
	call += filters[k.filter]
	if k.readBack {
		call = fmt.Sprintf("get $live %q | b64dec | default (%s)", k.name, call)
	}
	if k.inConfig {
		line = fmt.Sprintf("\n    [section%d]%s\n    %s={{ %s }}", k.id, strings.Repeat("\n    retries=3", k.above), k.name, call)
	} else {
		for i := range k.above {
			line += fmt.Sprintf("\n  username%d-%d: admin", k.id, i)
		}
		line += fmt.Sprintf("\n  %s: {{ %s | quote }}", k.name, call)
	}
	if k.optional {
		line = fmt.Sprintf("\n{{- if not .Values.off%d }}%s\n{{- end }}", k.id, line)
	}
	return declaration, helper, line
}

// observe returns the live value of each key, user and shard that is switched on, by its ID.
func (m *model) observe(secret func(name string) map[string]string) map[int]string {
	seen, items := map[int]string{}, secret(m.objectName("items"))
	for _, id := range m.users {
		seen[id] = items[fmt.Sprint("user", id)]
	}
	for i, s := range m.shards {
		seen[s.id] = items[fmt.Sprint("shard-", i)]
	}
	for _, key := range m.keys {
		if slices.Contains(m.off, key.id) {
			continue
		}
		data := secret(m.objectName(secretNames[key.secret]))
		seen[key.id] = data[key.name]
		if key.inConfig {
			seen[key.id] = regexp.MustCompile(fmt.Sprintf(`(?s)\[section%d\].*?%s=(\S*)`, key.id, key.name)).FindStringSubmatch(data["config"])[1]
		}
	}
	return seen
}
