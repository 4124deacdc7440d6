package pack

import (
	"encoding/binary"
	"sync"

	"github.com/klauspost/compress/huff0"
)

// What repeats nothing, such as a key in base64, passes through s2 whole. Huffman coding
// takes a quarter off that, and is worth its table from about this many bytes.
const worthCoding = 1024

var coders = sync.Pool{New: func() any { return &huff0.Scratch{Reuse: huff0.ReusePolicyNone} }}

// shrink returns the length of data and its Huffman code, or else a length of zero and data itself.
func shrink(data []byte) string {
	if len(data) >= worthCoding {
		coder := coders.Get().(*huff0.Scratch)
		defer coders.Put(coder)
		// An error says that there is too much data, or nothing to gain.
		if code, _, err := huff0.Compress1X(data, coder); err == nil {
			return string(binary.AppendUvarint(nil, uint64(len(data)))) + string(code)
		}
	}
	return "\x00" + string(data)
}

// expand undoes shrink.
func expand(shrunk string) ([]byte, error) {
	data := []byte(shrunk)
	length, read := binary.Uvarint(data)
	if length == 0 {
		return data[read:], nil
	}
	table, code, err := huff0.ReadTable(data[read:], nil)
	if err != nil {
		return nil, err
	}
	return table.Decoder().Decompress1X(make([]byte, 0, length), code)
}
