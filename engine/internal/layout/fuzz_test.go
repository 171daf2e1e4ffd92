package layout

import "testing"

// Others' files lie in buckets too. One that passes for an object must be found under its window.
func FuzzParseKey(f *testing.F) {
	const id = "0006639005b001f10973407f5c378a6d"
	f.Add("tables/a/windows/2025/03-04/080000_1h/seg-p1-" + id + ".parquet")
	f.Add("tables/a/deletes/0abaa40b10436a8fbba40ad3/0_2534023_" + id + ".json")
	f.Fuzz(func(t *testing.T, key string) {
		ParseTombstone(key)
		if table, o, ok := ParseKey(key); ok && newTable(nil, table).WindowPrefix(o.Window)+o.Name() != key {
			t.Errorf("it passes for an object of the window %v", o.Window)
		}
	})
}
