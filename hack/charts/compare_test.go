package main

import (
	"strings"
	"testing"
)

func TestJudgeFindsEachKindOfDifference(t *testing.T) {
	lifeWith := func(first, second string) (l life) {
		for step, password := range map[int]string{install: first, upgrade: first, secondInstall: second} {
			l[step] = state{jobs: []string{"a", "b"}, objects: snapshot{"Secret shop/keys": {".data.password": password, ".data.user": "alice"}}}
		}
		l[deletion].objects = snapshot{}
		return l
	}
	for want, change := range map[string]func(*ourRun, *helmsRun){
		"":                                    func(*ourRun, *helmsRun) {},
		"upgrade: we ran the Jobs":            func(o *ourRun, _ *helmsRun) { o.life[upgrade].jobs = []string{"b", "a"} },
		"Secret shop/keys .data.user differs": func(o *ourRun, _ *helmsRun) { delete(o.life[secondInstall].objects["Secret shop/keys"], ".data.user") },
		"we changed the generated value":      func(o *ourRun, _ *helmsRun) { o.life[upgrade].objects["Secret shop/keys"][".data.password"] = "new" },
		"deletion: only we have Service":      func(o *ourRun, _ *helmsRun) { o.life[deletion].objects["Service shop/web"] = map[string]string{} },
		"install: only Helm has Service":      func(_ *ourRun, h *helmsRun) { h.life[install].objects["Service shop/web"] = map[string]string{} },
		"wrote at a restart":                  func(o *ourRun, _ *helmsRun) { o.writesAtRestart = 1 },
		"take-over: it changed":               func(_ *ourRun, h *helmsRun) { h.takenOver.jobs = []string{"a"} },
	} {
		ours, helms := &ourRun{life: lifeWith("1", "2")}, &helmsRun{life: lifeWith("3", "4"), takenOver: state{objects: lifeWith("3", "4")[secondInstall].objects}}
		change(ours, helms)
		if got := judge(ours, helms).differences; len(got) != min(1, len(want)) || !strings.Contains(strings.Join(got, ""), want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestCompareKeysNamesEachKeyThatChangesOrGoes(t *testing.T) {
	before := snapshot{"Secret shop/a": {".data.same": "1", ".data.changed": "2", ".type": "Opaque"}, "Secret shop/b": {".data.gone": "3"}}
	after := snapshot{"Secret shop/a": {".data.same": "1", ".data.changed": "4", ".data.new": "5"}}
	kept, lost := compareKeys(before, after)
	if got := strings.Join(lost, ", "); kept != 1 || got != "Secret shop/a .data.changed, Secret shop/b .data.gone" {
		t.Errorf("got %d and %s", kept, got)
	}
}
