package leak

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"
)

func TestHistoryIsASetUntilFullAndNeverInvents(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit, wide := 1<<rapid.IntRange(12, 20).Draw(t, "limit"), rapid.Bool().Draw(t, "wide")
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		h, err := newHistory(limit, wide)
		if err != nil {
			t.Fatal(err)
		}
		defer h.close()
		model := map[digest]uint64{}
		for i := range uint64(rapid.SampledFrom([]int{1000, 1000, 1000, 40000}).Draw(t, "visits")) {
			d := digestOf(random.Uint64N(60000), nil)
			wasFull := h.full
			was, old := h.visit(d|digest(i)&heldSecret, i)
			seen := was != 0
			want, known := model[d]
			if seen && !known || !wasFull && (seen != known || seen && wide && old != want) || len(h.memory) > limit {
				t.Fatalf("visit %d: got %d, %v; want %d, %v", i, old, seen, want, known)
			}
			if was, _ := h.visit(d, i); was != d|digest(i)&heldSecret && wasFull {
				t.Fatalf("visit %d was forgotten at once", i)
			}
			model[d] = i
		}
	})
}

func TestSimilarBlocksHaveDifferentDigests(t *testing.T) {
	words := []uint64{0}
	for bit := range 64 {
		words = append(words, 1<<bit, ^(uint64(1) << bit), 3<<bit|5<<20)
	}
	seen := map[digest][3]uint64{}
	for addr := uint64(0); addr < 128; addr += 16 {
		for _, low := range words {
			for _, high := range words {
				d := digestOf(addr, binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, low), high))
				if other, ok := seen[d]; ok && other != [3]uint64{addr, low, high} {
					t.Fatalf("%#x and %#x share a digest", other, [3]uint64{addr, low, high})
				}
				seen[d] = [3]uint64{addr, low, high}
			}
		}
	}
}
