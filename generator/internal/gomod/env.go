package gomod

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
)

// Env is part of the go command's environment.
type Env struct {
	GOFLAGS, GOMODCACHE, GOROOT, GOVERSION, GOWORK string
}

// LazyEnv returns a func that asks the go command, once. That also knows what "go env -w" has stored.
func LazyEnv(ctx context.Context, dir string) func() (Env, error) {
	return sync.OnceValues(func() (Env, error) { return readEnv(ctx, dir) })
}

func readEnv(ctx context.Context, dir string) (Env, error) {
	cmd := exec.CommandContext(ctx, "go", "env", "-json", "GOFLAGS", "GOMODCACHE", "GOROOT", "GOVERSION", "GOWORK")
	cmd.Dir = dir
	output, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("go env: %s", exit.Stderr)
	}
	var env Env
	if err == nil {
		err = json.Unmarshal(output, &env)
	}
	return env, err
}

// A flag in GOFLAGS ends at a space, unless all of it is quoted.
var tagsFlag = regexp.MustCompile(`(?:^|\s)(?:--?tags=(\S*)|"--?tags=([^"]*)"|'--?tags=([^']*)')`)

// Tags returns the build tags that GOFLAGS sets.
func (e Env) Tags() []string {
	var list string
	for _, match := range tagsFlag.FindAllStringSubmatch(e.GOFLAGS, -1) {
		list = strings.Join(match[1:], "") // The last flag holds.
	}
	return strings.Fields(strings.ReplaceAll(list, ",", " "))
}

// IsReadOnly reports whether dir belongs to a release of Go or to a downloaded
// module, so that its content follows from its path and GOVERSION.
func (e Env) IsReadOnly(dir string) bool {
	const separator = string(filepath.Separator)
	return strings.HasPrefix(dir, e.GOMODCACHE+separator) ||
		strings.HasPrefix(dir, filepath.Join(e.GOROOT, "src")+separator)
}
