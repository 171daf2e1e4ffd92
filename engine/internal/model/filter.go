package model

import (
	"regexp"
	"slices"

	"github.com/casementdb/casement/internal/fault"
)

// Filter selects the series that pass all its matchers.
type Filter []Matcher

// Matcher passes a series that has the tag, with one of the values or with a
// value that one of the patterns matches.
type Matcher struct {
	Tag      string    `json:"tag"`
	Values   []string  `json:"values,omitempty"` // sorted
	Patterns []Pattern `json:"patterns,omitempty"`
	Absent   bool      `json:"absent,omitzero"` // a series without the tag passes too
	Not      bool      `json:"not,omitzero"`    // the verdict is reversed
}

// NewMatcher compiles a matcher.
func NewMatcher(tag string, values, patterns []string) (Matcher, error) {
	m := Matcher{Tag: tag, Values: slices.Compact(slices.Sorted(slices.Values(values)))}
	for _, source := range patterns {
		var pattern Pattern
		if err := pattern.UnmarshalText([]byte(source)); err != nil {
			return Matcher{}, fault.Invalidf("the pattern for tag %q is not a regular expression: %w", tag, err)
		}
		m.Patterns = append(m.Patterns, pattern)
	}
	return m, nil
}

// Matches reports whether a value of the matcher's tag passes. The empty value
// stands for a series without the tag.
func (m *Matcher) Matches(value string) bool {
	if value == "" {
		return m.Absent != m.Not
	}
	_, found := slices.BinarySearch(m.Values, value)
	found = found || slices.ContainsFunc(m.Patterns, func(p Pattern) bool { return p.whole.MatchString(value) })
	return found != m.Not
}

// Matches reports whether a series passes.
func (f Filter) Matches(tags Tags) bool {
	for i := range f {
		if !f[i].Matches(tags.Get(f[i].Tag)) {
			return false
		}
	}
	return true
}

// Pattern is a regular expression that must match a whole value.
type Pattern struct {
	source string
	whole  *regexp.Regexp
}

// MarshalText returns the expression as it was given.
func (p Pattern) MarshalText() ([]byte, error) { return []byte(p.source), nil }

// UnmarshalText compiles an expression.
func (p *Pattern) UnmarshalText(source []byte) error {
	// Compiled alone first, or "a)|(b" would break out of the anchors.
	_, err := regexp.Compile(string(source))
	if err != nil {
		return err
	}
	p.source = string(source)
	p.whole, err = regexp.Compile(`\A(?:` + p.source + `)\z`)
	return err
}
