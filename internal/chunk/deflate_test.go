package chunk

import (
	"bytes"
	"compress/flate"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	library "github.com/klauspost/compress/flate"
	"pgregory.net/rapid"
)

func comesBack(t rapid.TB, e *encoder, text []byte, cut int) {
	t.Helper()
	blocks := e.deflate(nil, []Chunk{{Rows: text[:cut]}, {Rows: text[cut:]}})
	got, err := io.ReadAll(flate.NewReader(bytes.NewReader(append(blocks, lastBlock...))))
	if err != nil || !bytes.Equal(got, text) {
		t.Fatalf("read %d of %d bytes: %v", len(got), len(text), err)
	}
	if most := len(text) + 5*(len(text)/(maxWindow-history)+1); len(blocks) > most {
		t.Fatalf("%d bytes became %d", len(text), len(blocks))
	}
}

// hardText has repeats and sizes at each of the format's bounds, between literals
// whose frequencies call for the longest codes.
func hardText(seed uint64) (text []byte) {
	r := rand.New(rand.NewPCG(seed, 0))
	near := func(places ...int) int { return max(places[r.IntN(len(places))]+r.IntN(21)-10, 0) }
	size := near(10, 300, 5000, maxWindow, 2*maxWindow-history, 200_000)
	spread, repeats := []float64{0.2, 1.5, 2.1, 30, 1e4}[r.IntN(5)], r.IntN(4) > 0
	for len(text) < size {
		for range near(0, 8, 16, 40, 3000*(r.IntN(20)/19)) {
			text = append(text, byte(int(r.ExpFloat64()*spread)+'"'))
		}
		if distance := 1 + near(0, 20, r.IntN(len(text)+1), history, maxDistance); repeats && distance <= len(text) {
			for range near(8, 30, r.IntN(maxMatch), maxMatch, 2*maxMatch) {
				text = append(text, text[len(text)-distance])
			}
		}
	}
	return text[:size]
}

func TestAnyTextComesBackFromTheStandardReader(t *testing.T) {
	e := new(encoder)
	rapid.Check(t, func(t *rapid.T) {
		for i := range uint64(3) {
			text := hardText(rapid.Uint64().Draw(t, "seed") + i)
			comesBack(t, e, text, rapid.IntRange(0, len(text)).Draw(t, "cut"))
		}
	})
}

func FuzzDeflate(f *testing.F) {
	f.Add(rows(1000, 1), uint16(100), uint64(1))
	f.Add([]byte{0}, uint16(maxWindow), uint64(2))
	e := new(encoder)
	f.Fuzz(func(t *testing.T, text []byte, times uint16, seed uint64) {
		comesBack(t, e, text, 0)
		comesBack(t, e, append(bytes.Repeat(text, int(times)/(len(text)/4+1)), hardText(seed)...), 0)
	})
}

// zlib is behind Java's reader, and is stricter about codes than Go's.
func TestZlibReadsAnyText(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip(err)
	}
	p := NewPacker()
	var chunks []Chunk
	var want []byte
	for seed := range uint64(100) {
		text := hardText(seed)
		chunks, want = append(chunks, Chunk{Packed: p.Pack(nil, text)}), append(want, text...)
	}
	zlib := exec.CommandContext(t.Context(), "python3", "-c", "import sys, zlib; sys.stdout.buffer.write(zlib.decompress(sys.stdin.buffer.read(), 31))")
	zlib.Stdin = bytes.NewReader(p.Gzip(nil, chunks))
	if got, err := zlib.Output(); err != nil || !bytes.Equal(got, want) {
		t.Errorf("read %d of %d bytes: %v", len(got), len(want), err)
	}
}

func TestNoCodeIsLongerThanFourThatFitAWord(t *testing.T) {
	counts, codes := []uint32{1, 1}, make([]code, 22)
	for n := 2; n < len(codes); n++ {
		counts = append(counts, counts[n-1]+counts[n-2]) // which makes the deepest tree
	}
	new(tree).huffman(codes, counts)
	space := 0
	for _, c := range codes {
		if c.size() == 0 || c.size() > maxCode {
			t.Fatalf("a code has %d bits", c.size())
		}
		space += 1 << (maxCode - c.size())
	}
	if space != 1<<maxCode {
		t.Errorf("the codes fill %d of %d places", space, 1<<maxCode)
	}
}

func TestAnEarlierTextLeavesNoMark(t *testing.T) {
	used := new(encoder)
	for size := range 400 {
		used.deflate(nil, []Chunk{{Rows: rows(5000, uint64(1+size%2))}})
		text := []Chunk{{Rows: rows(2000, 1)[size%2*size : 1500+size]}}
		if !bytes.Equal(used.deflate(nil, text), new(encoder).deflate(nil, text)) {
			t.Fatalf("%d bytes are packed otherwise by a used encoder", len(text[0].Rows))
		}
	}
}

func TestARepeatReachesIntoTheBlockBefore(t *testing.T) {
	e, first := new(encoder), rows(maxWindow, 1)[:maxWindow]
	again := Chunk{Rows: first[maxWindow-history/2:]}
	added := len(e.deflate(nil, []Chunk{{Rows: first}, again})) - len(e.deflate(nil, []Chunk{{Rows: first}}))
	if alone := len(e.deflate(nil, []Chunk{again})); added > alone/2 {
		t.Errorf("the repeat adds %d bytes, and takes %d alone", added, alone)
	}
}

// batchesOf cuts text into whole lines of about so many bytes.
func batchesOf(text []byte, size int) (batches [][]byte) {
	for len(text) > size {
		end := size + bytes.IndexByte(text[size:], '\n') + 1
		batches, text = append(batches, text[:end]), text[end:]
	}
	return batches
}

func libraryBytes(w *library.Writer, batches [][]byte) (size int) {
	var out bytes.Buffer
	for _, text := range batches {
		out.Reset()
		w.Reset(&out)
		_, _ = w.Write(text)
		_ = w.Flush()
		size += out.Len()
	}
	return size
}

func (w *workspace) bytes(batches [][]byte) (size int) {
	for _, text := range batches {
		w.packed = w.deflate(w.packed[:0], []Chunk{{Rows: text}})
		size += len(w.packed)
	}
	return size
}

func TestRowsPackAboutAsSmallAsByTheLibrary(t *testing.T) {
	w, _ := library.NewWriter(nil, library.BestSpeed)
	batches := batchesOf(rows(500_000, 1), 200_000)
	if own, theirs := new(workspace).bytes(batches), libraryBytes(w, batches); own > theirs*105/100 {
		t.Errorf("they take %d bytes, and %d by the library", own, theirs)
	}
}

// BenchmarkDeflate takes turns with klauspost/compress at its fastest level, on
// made rows and on the NDJSON files in the folder that ROWS_DIR names.
func BenchmarkDeflate(b *testing.B) {
	texts := map[string][]byte{"made": rows(2<<20, 1)}
	files, _ := filepath.Glob(filepath.Join(os.Getenv("ROWS_DIR"), "*.ndjson"))
	for _, file := range files {
		texts[filepath.Base(file)], _ = os.ReadFile(file)
	}
	for name, text := range texts {
		for label, size := range map[string]int{"28KB": 28_500, "285KB": 285_000} {
			batches := batchesOf(text, size)
			if len(batches) == 0 {
				continue
			}
			b.Run(name+"/"+label, func(b *testing.B) {
				own := new(workspace)
				w, _ := library.NewWriter(nil, library.BestSpeed)
				var ratios []float64
				for b.Loop() {
					start := time.Now()
					libraryBytes(w, batches)
					between := time.Now()
					own.bytes(batches)
					ratios = append(ratios, float64(between.Sub(start))/float64(time.Since(between)))
				}
				slices.Sort(ratios)
				b.ReportMetric(ratios[len(ratios)/2], "times-faster")
				b.ReportMetric(float64(own.bytes(batches))/float64(libraryBytes(w, batches)), "times-the-size")
			})
		}
	}
}
