package keysort

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func alike() *rapid.Generator[string] {
	parts := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "\x00", "\xff", "1234567", "a long common part"}), 0, 4)
	return rapid.Map(parts, func(parts []string) string { return strings.Join(parts, "") })
}

func TestShared(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := alike().Draw(t, "a"), alike().Draw(t, "b")
		if n := Shared(a, b); a[:n] != b[:n] || n < min(len(a), len(b)) && a[n] == b[n] {
			t.Fatalf("got %d", n)
		}
	})
}

func TestSortAgreesWithComparison(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pairs := rapid.SliceOfN(rapid.SliceOfN(alike(), 2, 2), 0, 200).Draw(t, "pairs")
		items := Items(nil, len(pairs))
		Sort(items, func(id uint32) string { return pairs[id][0] }, func(id uint32) string { return pairs[id][1] })
		var got [][]string
		for _, item := range items {
			got = append(got, pairs[item.ID])
		}
		slices.SortFunc(pairs, func(a, b []string) int { return cmp.Or(strings.Compare(a[0], b[0]), strings.Compare(a[1], b[1])) })
		if !slices.EqualFunc(got, pairs, slices.Equal) {
			t.Fatalf("got %q, want %q", got, pairs)
		}
	})
}

func BenchmarkSort(b *testing.B) {
	keys, dice := make([]string, 5000), rand.New(rand.NewPCG(1, 1))
	for i := range keys {
		keys[i] = fmt.Sprintf(`{"production_line":"line%d","production_site":"site%d","serial_number":"%d"}`, dice.IntN(10), dice.IntN(30), dice.IntN(1000))
	}
	var items []Item
	for b.Loop() {
		items = Items(items, len(keys))
		Sort(items, func(id uint32) string { return keys[id] })
	}
	b.ReportMetric(float64(b.N*len(keys))/b.Elapsed().Seconds(), "keys/s")
}
