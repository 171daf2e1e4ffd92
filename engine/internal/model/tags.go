package model

import (
	"iter"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/casementdb/casement/internal/fault"
)

// Limits on what names a series.
const (
	MaxNameBytes     = 1024     // a metric's or a tag's name
	MaxTagValueBytes = 4096     // a tag's value
	MaxTags          = 128      // tags of a series
	MaxTagsBytes     = 64 << 10 // all the tags of a series, as stored
	MaxTextBytes     = 1 << 20  // a text value
)

// Tag is one name and value.
type Tag struct {
	Name, Value string
}

// Tags is a set of tags as one JSON object: sorted by name, without white
// space, and with the least escaping. Equal sets are equal strings.
type Tags string

// AppendTags appends the canonical form of tags, which it sorts.
func AppendTags(dst []byte, tags []Tag) ([]byte, error) {
	if len(tags) > MaxTags {
		return dst, fault.Invalidf("a series has %d tags; the limit is %d", len(tags), MaxTags)
	}
	slices.SortFunc(tags, func(a, b Tag) int { return strings.Compare(a.Name, b.Name) })
	start := len(dst)
	dst = append(dst, '{')
	for i, tag := range tags {
		if err := tag.check(); err != nil {
			return dst[:start], err
		}
		if i > 0 {
			if tag.Name == tags[i-1].Name {
				return dst[:start], fault.Invalidf("tag %q is given twice", tag.Name)
			}
			dst = append(dst, ',')
		}
		var nameErr, valueErr error
		dst, nameErr = jsontext.AppendQuote(dst, tag.Name)
		dst, valueErr = jsontext.AppendQuote(append(dst, ':'), tag.Value)
		if nameErr != nil || valueErr != nil {
			return dst[:start], fault.Invalidf("tag %q is not valid UTF-8", tag.Name)
		}
	}
	dst = append(dst, '}')
	if size := len(dst) - start; size > MaxTagsBytes {
		return dst[:start], fault.Invalidf("the tags of a series take %d bytes; the limit is %d", size, MaxTagsBytes)
	}
	return dst, nil
}

func (t Tag) check() error {
	switch {
	case t.Name == "":
		return fault.Invalidf("a tag's name is empty")
	case len(t.Name) > MaxNameBytes:
		return fault.Invalidf("the name of tag %.40q… has %d bytes; the limit is %d", t.Name, len(t.Name), MaxNameBytes)
	case t.Value == "":
		return fault.Invalidf("the value of tag %q is empty", t.Name)
	case len(t.Value) > MaxTagValueBytes:
		return fault.Invalidf("the value of tag %q has %d bytes; the limit is %d", t.Name, len(t.Value), MaxTagValueBytes)
	}
	return nil
}

// All yields each name and value, sorted by name. They may share memory with t.
func (t Tags) All() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		rest := string(t)
		// Each string follows one byte of punctuation: a brace, colon or comma.
		for len(rest) > len("{}") {
			var name, value string
			name, rest = cutString(rest)
			value, rest = cutString(rest)
			if !yield(name, value) {
				return
			}
		}
	}
}

// Get returns a tag's value, or "" if there is no such tag.
func (t Tags) Get(name string) string {
	for candidate, value := range t.All() {
		if candidate == name {
			return value
		}
	}
	return ""
}

// cutString reads the JSON string that begins at s[1].
func cutString(s string) (text, rest string) {
	if len(s) < len(`,""`) {
		return "", ""
	}
	body := s[2:]
	end := strings.IndexByte(body, '"')
	if end >= 0 && strings.IndexByte(body[:end], '\\') < 0 {
		return body[:end], body[end+1:]
	}
	for end = 0; end < len(body) && body[end] != '"'; end++ {
		if body[end] == '\\' {
			end++
		}
	}
	if end >= len(body) {
		return "", ""
	}
	unquoted, _ := jsontext.AppendUnquote(nil, s[1:end+3]) // AppendTags made it, so it is valid
	return string(unquoted), body[end+1:]
}
