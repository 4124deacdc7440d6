package object

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// Hash returns 128 bits of the SHA-256 of parts, in hex. Hashes are stored in clusters.
func Hash(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:16])
}
