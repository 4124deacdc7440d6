// Package pack holds JSON in a fraction of its size, and of the size of the decoded
// object. An operator's objects of one kind are much alike, so each is compressed
// against a few samples of the others.
package pack

import (
	"fmt"
	"math/bits"
	"regexp"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/convert"
)

// A Doc is a packed JSON document.
type Doc struct {
	samples *s2.Dict
	data    string
}

// JSON returns the document.
func (d Doc) JSON() ([]byte, error) {
	data, err := expand(d.data)
	if err != nil {
		return nil, err
	}
	return d.samples.Decode(nil, data)
}

// Into makes obj, typed or not, the object that the document describes.
func (d Doc) Into(obj runtime.Object) error {
	data, err := d.JSON()
	if err != nil {
		return fmt.Errorf("unpack a cached object: %w", err)
	}
	return convert.FromJSON(data, obj)
}

// Packers holds a Packer for each kind. The zero value is ready, and safe for concurrent use.
type Packers struct {
	byKind sync.Map // schema.GroupKind to *Packer
}

// For returns the packer for objects of kind.
func (p *Packers) For(kind schema.GroupKind) *Packer {
	packer, ok := p.byKind.Load(kind)
	if !ok {
		packer, _ = p.byKind.LoadOrStore(kind, &Packer{Secret: kind == schema.GroupKind{Kind: "Secret"}})
	}
	return packer.(*Packer)
}

// A Packer packs documents that are alike. It is safe for concurrent use.
type Packer struct {
	// Secret keeps every value out of the samples, which outlive the documents they came from.
	Secret bool

	mu    sync.Mutex
	count uint64
	text  []byte
	// Both have the same samples. Only the encoder has an index of them, which no Doc should keep alive.
	encoder, decoder *s2.Dict
}

// Pack returns json as a Doc that shares no memory with it.
func (p *Packer) Pack(json []byte) Doc {
	encoder, decoder := p.learn(json)
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	*buffer = encoder.Encode((*buffer)[:cap(*buffer)], json)
	return Doc{samples: decoder, data: shrink(*buffer)}
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// learn takes the 1st, 8th, 64th... document for a sample, so that samples follow a
// change of shape and yet stay few.
func (p *Packer) learn(json []byte) (encoder, decoder *s2.Dict) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.count++
	if bits.OnesCount64(p.count) == 1 && bits.TrailingZeros64(p.count)%3 == 0 {
		text := slices.Concat(p.text, p.sample(json), make([]byte, s2.MinDictSize))
		p.text = slices.Clone(text[max(len(text)-s2.MaxDictSize, 0):])
		p.encoder, p.decoder = s2.MakeDict(p.text, nil), s2.MakeDict(p.text, nil)
	}
	return p.encoder, p.decoder
}

var textValue = regexp.MustCompile(`:"(?:[^"\\]|\\.)*"`)

// longestSampled is the length of a value that is more likely a payload than a setting.
const longestSampled = 256

func (p *Packer) sample(json []byte) []byte {
	return textValue.ReplaceAllFunc(json, func(value []byte) []byte {
		if p.Secret || len(value) > longestSampled {
			return []byte(`:""`)
		}
		return value
	})
}
