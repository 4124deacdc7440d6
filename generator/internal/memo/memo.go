// Package memo keeps the results of slow steps between runs, in the user's cache folder.
//
// A result is stored under a hash of the step's input and of this executable, so it is
// never stale. A cache that is missing, damaged or cannot be written only costs time.
package memo

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"

	"github.com/rogpeppe/go-internal/cache"
)

// Variable names the environment variable that holds the cache's folder, or "off".
const Variable = "RECONCILER_GEN_CACHE"

// Cache is safe for concurrent use, also by several processes. A nil Cache keeps nothing.
type Cache struct {
	store      *cache.Cache
	executable []byte
}

// Open returns the user's cache, or nil. It drops entries that were not used for some days.
func Open() *Cache {
	dir := os.Getenv(Variable)
	if base, err := os.UserCacheDir(); dir == "" && err == nil {
		dir = filepath.Join(base, "reconciler-gen", "generator")
	}
	// This also rules out "off". A relative path would put a cache into each folder that has a config.
	if !filepath.IsAbs(dir) || os.MkdirAll(dir, 0o700) != nil {
		return nil
	}
	store, err := cache.Open(dir)
	if err != nil {
		return nil
	}
	executable, err := identifyExecutable()
	if err != nil {
		return nil
	}
	_ = store.Trim() // It does its work once a day, and will try again.
	return &Cache{store: store, executable: executable}
}

// Do returns what step returned for the same input before, or calls it. The input's JSON
// must cover all that step depends on. Errors are not kept.
func Do[Input, Result any](c *Cache, input Input, step func() (Result, error)) (Result, error) {
	key, err := json.Marshal(input)
	if c == nil || err != nil {
		return step()
	}
	var kept Result
	id := sha256.Sum256(fmt.Appendf(nil, "%x %T %T %s", c.executable, input, kept, key))
	if data, _, err := c.store.GetBytes(id); err == nil && gob.NewDecoder(bytes.NewReader(data)).Decode(&kept) == nil {
		return kept, nil
	}

	result, err := step()
	var data bytes.Buffer
	if err == nil && gob.NewEncoder(&data).Encode(result) == nil {
		_ = c.store.PutBytes(id, data.Bytes())
	}
	return result, err
}

// The linker puts the build ID, which ends in a hash of the executable, into its first 32 KiB.
var buildID = regexp.MustCompile(`(?:Go\x00\x00|Go build ID: ")[\w-]{20}(?:/[\w-]{20}){3}`)

// identifyExecutable returns the build ID or, if the build has left that out, a hash of the whole file.
func identifyExecutable() ([]byte, error) {
	path, err := os.Executable()
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	head, err := io.ReadAll(io.LimitReader(file, 32<<10))
	if id := buildID.Find(head); id != nil || err != nil {
		return id, err
	}
	sum, err := cache.FileHash(path)
	return sum[:], err
}
