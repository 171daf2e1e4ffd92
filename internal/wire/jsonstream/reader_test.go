package jsonstream

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/go-json-experiment/json/jsontext"
)

// outline writes the next value down, as the reader's methods see it.
func outline(r *Reader, to *strings.Builder, depth int) error {
	switch kind := r.Peek(); {
	case depth < 3 && kind == '{':
		return r.Members(func(name string) error {
			fmt.Fprintf(to, "%q:", name)
			return outline(r, to, depth+1)
		})
	case depth < 3 && kind == '[':
		return r.Elements(func() error { return outline(r, to, depth+1) })
	}
	scalar, err := r.Scalar()
	fmt.Fprintf(to, "%d%v%q ", depth, scalar.Kind, scalar.Text)
	return err
}

// items returns the outlines of a source's items, and how many the scanner read.
func items(source io.Reader) (all string, scanned int, _ error) {
	var r Reader
	err := r.Each(source, func() error {
		var item strings.Builder
		err := outline(&r, &item, 0)
		if err == nil {
			all += item.String() + "\n"
			if r.json == nil {
				scanned++
			}
		}
		return err
	})
	return all, scanned, err
}

// Lenient makes a word of the 1 in 1x and a name of the 1 in 1:, so a bare scalar
// just before a fault may be read otherwise. No format takes one as an item.
var lastScalar = regexp.MustCompile(`(?m)^0.*\n\z`)

// The scanner must take no item that the library refuses, and read none otherwise.
func FuzzScannerAgreesWithTheLibrary(f *testing.F) {
	for _, seed := range []string{
		`[{"name":"a long enough name","tags":{"k":"v"},"datapoints":[[1,-2.5e+3],[0,"x"]]}, {}]`,
		"{ \"a\" :\ttrue ,\r\n\"b\":[false,null,{\"c\":[[[]]]}]}{\"d\":\"\\\"\\\\\\u00e9\\n一号线 and more\"}[]",
		`[1,"two",[3]]`, `{"a":01}`, `{"a":1.}`, `{"a":-}`, `{"a":1e}`, `{"a":tru}`, `{"a":1,}`, `[{},]`, `[{}{}]`, `[,{}]`, `{"a" 1}`,
		`{"a":"\x and more"}`, "{\"a\":\"\t and more\"}", "{\"a\":\"\xff and more\"}", `{"a":"\ud800"}`, `{"a":"open`, "{}\x00", `{a:'b'} // c`, ``, `[7:`,
		`{"a":` + strings.Repeat("[", 70) + strings.Repeat("]", 70) + `}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if bytes.HasPrefix(text, []byte("\uFEFF")) {
			t.Skip("a byte order mark counts only at the start")
		}
		want, scanned, wantErr := items(io.MultiReader(strings.NewReader("/**/"), bytes.NewReader(text)))
		if scanned > 0 {
			t.Fatal("the comment did not turn the scanner off")
		}
		for _, source := range []io.Reader{bytes.NewReader(text), iotest.OneByteReader(bytes.NewReader(text))} {
			got, scanned, err := items(source)
			if (err == nil) != (wantErr == nil) || got != want && (err == nil || !strings.HasPrefix(got, lastScalar.ReplaceAllString(want, ""))) {
				t.Fatalf("got %s%v, want %s%v", got, err, want, wantErr)
			}
			if plain := err == nil && len(text) < maxDepth/2 && jsontext.Value(text).IsValid(); plain && scanned != strings.Count(got, "\n") {
				t.Fatalf("the scanner read %d items of %s", scanned, got)
			}
		}
	})
}

func TestItemsBeforeAFailureOfTheSourceAreRead(t *testing.T) {
	broken := errors.New("broken")
	got, _, err := items(io.MultiReader(strings.NewReader(`[{"a":1},{"b":2},{"c":3`), iotest.ErrReader(broken)))
	if strings.Count(got, "\n") != 2 || !errors.Is(err, broken) {
		t.Errorf("got %s%v", got, err)
	}
}

func TestALongItemIsScannedOnlyAFewTimes(t *testing.T) {
	var r Reader
	scans := 0
	err := r.Each(iotest.OneByteReader(strings.NewReader(`{"a":"`+strings.Repeat("x", 1<<20)+`"}`)), func() error {
		scans++
		return r.Skip()
	})
	if err != nil || scans > 21 {
		t.Errorf("%d scans: %v", scans, err)
	}
}
