package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// progressBar draws only on a terminal.
type progressBar struct {
	out     io.Writer
	name    string
	columns int
}

func newProgressBar(out io.Writer, name string) progressBar {
	file, ok := out.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return progressBar{}
	}
	bar := progressBar{out: out, name: printable(name), columns: 80}
	if columns, _, err := term.GetSize(int(file.Fd())); err == nil && columns > 0 {
		bar.columns = columns
	}
	return bar
}

func (b progressBar) draw(doing string, share float64, points int64) {
	const width = 20
	b.show(fmt.Sprintf("[%-*s] %3.0f%%  %s  %s %s",
		width, strings.Repeat("#", int(share*width)), 100*share, count(points, "point"), doing, b.name))
}

func (b progressBar) clear() { b.show("") }

// show replaces the cursor's line. It stops short of the edge, where it would wrap.
func (b progressBar) show(line string) {
	if b.out != nil {
		fmt.Fprintf(b.out, "\r%-*.*s\r", b.columns-1, b.columns-1, line)
	}
}
