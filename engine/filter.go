package engine

import (
	"github.com/casementdb/casement/engine/internal/model"
	"github.com/casementdb/casement/internal/fault"
)

const (
	maxPatterns     = 1000
	maxPatternBytes = 64 << 10
)

// TagFilter passes a series that has the tag, with one of the values or with a
// value that one of the patterns matches. With neither, it passes every series.
type TagFilter struct {
	Name   string
	Values []string
	// Patterns are in the syntax of package regexp, and must match a whole value.
	Patterns []string
}

func compileFilter(filters []TagFilter) (model.Filter, error) {
	var compiled model.Filter
	var patterns, patternBytes int
	for _, filter := range filters {
		if filter.Name == "" {
			return nil, fault.Invalidf("a tag filter has no name")
		}
		if len(filter.Values)+len(filter.Patterns) == 0 {
			continue
		}
		for _, pattern := range filter.Patterns {
			patterns++
			patternBytes += len(pattern)
		}
		if patterns > maxPatterns || patternBytes > maxPatternBytes {
			return nil, fault.Invalidf("the filter passes the limit of %d patterns, or of %d bytes of them: list the values instead",
				maxPatterns, maxPatternBytes)
		}
		matcher, err := model.NewMatcher(filter.Name, filter.Values, filter.Patterns)
		if err != nil {
			return nil, err
		}
		compiled = append(compiled, matcher)
	}
	return compiled, nil
}
