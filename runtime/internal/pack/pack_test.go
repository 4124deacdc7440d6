package pack

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestEveryDocumentComesBackWhateverIsLearntLater(t *testing.T) {
	var packer Packer
	random := rand.New(rand.NewPCG(1, 2))
	texts, docs := make([]string, 600), make([]Doc, 600)
	for i := range texts {
		var text strings.Builder
		for range random.IntN(1 << random.IntN(15)) { // Up to several times what the samples can hold.
			fmt.Fprintf(&text, `"key%d":"%d",`, random.IntN(1000), random.Uint64()>>random.IntN(64))
		}
		texts[i] = "{" + text.String() + `"":0}`
		docs[i] = packer.Pack([]byte(texts[i]))
	}
	for i, doc := range docs {
		if text, err := doc.JSON(); err != nil || string(text) != texts[i] {
			t.Fatalf("document %d of %d bytes has changed", i, len(texts[i]))
		}
	}
}

func TestSamplesOfSecretsHoldNoValue(t *testing.T) {
	for _, secret := range []bool{true, false} {
		packer := Packer{Secret: secret}
		packer.Pack([]byte(`{"metadata":{"annotations":{"copy":"{\"k\":\"hunter2\"}"}},"data":{"k":"hunter2"}}`))
		if kept := bytes.Contains(packer.text, []byte("hunter2")); kept == secret {
			t.Errorf("with Secret %t, the samples are %q", secret, packer.text)
		}
	}
}

func TestRandomDataInBase64TakesLittleMoreThanItsBytes(t *testing.T) {
	key := make([]byte, 4096)
	_, _ = rand.NewChaCha8([32]byte{}).Read(key) // It cannot fail.
	text, _ := json.Marshal(map[string][]byte{"key": key})
	if size := len(new(Packer).Pack(text).data); size > len(key)*21/20 {
		t.Errorf("it takes %d bytes", size)
	}
}
