//go:build linux && (amd64 || arm64)

package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// BenchmarkImportCSV runs the command on a long CSV file and a new directory. The
// memory is the process's largest resident size. The smaller file already fills the
// routing buffer.
func BenchmarkImportCSV(b *testing.B) {
	for _, order := range []string{"sorted", "shuffled"} {
		for _, rows := range []int{3_000_000, 30_000_000} {
			b.Run(fmt.Sprintf("%s/rows=%d", order, rows), func(b *testing.B) {
				path := writeReadings(b, rows, order == "shuffled")
				var peakKiB int64
				for b.Loop() {
					cmd := exec.CommandContext(b.Context(), "casement", "import", "--store", b.TempDir(), path)
					if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "stored "+count(rows, "point")) {
						b.Fatalf("%v: %s", err, out)
					}
					peakKiB = max(peakKiB, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
				}
				b.ReportMetric(float64(rows*b.N)/b.Elapsed().Seconds(), "rows/s")
				b.ReportMetric(float64(peakKiB)*1024/1e6, "peak-MB")
			})
		}
	}
}

// writeReadings writes what 1,000 series, 20 metrics of 50 devices, read every ten seconds.
func writeReadings(b *testing.B, rows int, shuffled bool) (path string) {
	const metrics, series, prime = 20, 1000, 2_654_435_761
	path = filepath.Join(b.TempDir(), "readings.csv")
	file, err := os.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	w := bufio.NewWriter(file)
	fmt.Fprintln(w, "time,metric,device,value")
	for row := range int64(rows) {
		if shuffled {
			row = row * prime % int64(rows)
		}
		at := time.Unix(1_740_895_200+10*(row/series), 0).UTC().Format(time.RFC3339)
		fmt.Fprintf(w, "%s,line.sensor%02d,plc-%02d,%d.%02d\n", at, row%metrics, row%series/metrics, 100+row%series, row*prime%97)
	}
	if err := w.Flush(); err != nil {
		b.Fatal(err)
	}
	return path
}
