package chunk

import (
	"bytes"
	"compress/gzip"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os/exec"
	"testing"

	"github.com/klauspost/compress/zstd"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line can name another.
	m.Run()
}

func rows(size int, seed uint64) (text []byte) {
	r := rand.New(rand.NewPCG(seed, 0))
	for len(text) < size {
		text = fmt.Appendf(text, `{"ID":%d,"SESSION":"%016x","URL":"https://shop.example.com/products/%d","PRICE":%d.%02d}`+"\n", len(text), r.Uint64(), r.IntN(1e5), r.IntN(500), r.IntN(100))
	}
	return text
}

// The standard library checks the sum and the size, and shares no code with the packer.
func TestAnyChunksJoinIntoOneGzipMember(t *testing.T) {
	p := NewPacker()
	rapid.Check(t, func(t *rapid.T) {
		var chunks []Chunk
		var want []byte
		for range rapid.IntRange(0, 6).Draw(t, "chunks") {
			text := rows(rapid.IntRange(0, 150_000).Draw(t, "size"), rapid.Uint64Range(0, 2).Draw(t, "seed"))
			if rapid.Bool().Draw(t, "noise") {
				_, _ = rand.NewChaCha8([32]byte{}).Read(text)
			}
			c := Chunk{Rows: text}
			if want = append(want, text...); rapid.Bool().Draw(t, "packed") {
				c = Chunk{Packed: p.Pack([]byte("x"), text)[1:]}
				if back, err := Restore(c.Packed); err != nil || back.Len() != len(text) || back.Unpack() != nil || !bytes.Equal(back.Rows, text) {
					t.Fatalf("a packed chunk does not come back: %v", err)
				}
			}
			chunks = append(chunks, c)
		}
		body := bytes.NewReader(p.Gzip(nil, chunks))
		member, err := gzip.NewReader(body)
		if err != nil {
			t.Fatal(err)
		}
		member.Multistream(false)
		if got, err := io.ReadAll(member); err != nil || !bytes.Equal(got, want) || body.Len() != 0 {
			t.Fatalf("read %d of %d bytes, and %d follow the member: %v", len(got), len(want), body.Len(), err)
		}
	})
}

func TestTheGzipProgramReadsJoinedChunks(t *testing.T) {
	if _, err := exec.LookPath("gzip"); err != nil {
		t.Skip(err)
	}
	p, a, b := NewPacker(), rows(100_000, 1), rows(300, 2)
	gunzip := exec.CommandContext(t.Context(), "gzip", "-dc")
	gunzip.Stdin = bytes.NewReader(p.Gzip(nil, []Chunk{{Packed: p.Pack(nil, a)}, {Rows: b}, {Packed: p.Pack(nil, a)}}))
	if got, err := gunzip.Output(); err != nil || string(got) != string(a)+string(b)+string(a) {
		t.Errorf("read %d bytes: %v", len(got), err)
	}
}

func TestNoDamagedChunkIsRestored(t *testing.T) {
	packed := NewPacker().Pack(nil, rows(1000, 1))
	for i := range packed {
		flipped := bytes.Clone(packed)
		flipped[i] ^= 1
		for _, damaged := range [][]byte{flipped, packed[:i]} {
			if _, err := Restore(damaged); err == nil {
				t.Fatalf("damage at byte %d passed", i)
			}
		}
	}
}

// BenchmarkJournalAndAppend takes 100-row entries through a journal that stores
// them compressed, and into a request: by packing once, and by zstd at each step.
func BenchmarkJournalAndAppend(b *testing.B) {
	var entries [][]byte
	size := 0
	for i := range uint64(64) {
		entries = append(entries, rows(28_500, i))
		size += len(entries[i])
	}
	run := func(name string, send func(body []byte) []byte) {
		b.Run(name, func(b *testing.B) {
			var body []byte
			b.SetBytes(int64(size))
			for b.Loop() {
				body = send(body[:0])
			}
			b.ReportMetric(float64(size)/float64(len(body)), "times-smaller")
		})
	}
	p, chunks := NewPacker(), make([]Chunk, len(entries))
	run("once", func(body []byte) []byte {
		for i, e := range entries {
			chunks[i].Packed = p.Pack(nil, e)
		}
		return p.Gzip(body, chunks)
	})
	z, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(64<<10))
	var all []byte
	run("zstd twice", func(body []byte) []byte {
		all = all[:0]
		for _, e := range entries {
			all, _ = zstd.DecodeTo(all, z.EncodeAll(e, nil))
		}
		return z.EncodeAll(all, body)
	})
}
