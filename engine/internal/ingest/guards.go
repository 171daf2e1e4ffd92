package ingest

import (
	"slices"

	"github.com/casementdb/casement/engine/internal/layout"
	"github.com/casementdb/casement/engine/internal/model"
	"github.com/casementdb/casement/internal/fault"
)

// guardTags applies a table's guards, and returns the tags to store. It reuses tags.
func guardTags(options *layout.Options, tags []model.Tag) ([]model.Tag, error) {
	if len(options.RejectTags) > 0 {
		for _, tag := range tags {
			if slices.Contains(options.RejectTags, tag.Name) {
				return nil, fault.Invalidf("the tag %q is in the table's reject_tags: send the point without it", tag.Name)
			}
		}
	}
	if len(options.DropTags) > 0 {
		tags = slices.DeleteFunc(tags, func(tag model.Tag) bool { return slices.Contains(options.DropTags, tag.Name) })
	}
	if options.MaxTags > 0 && len(tags) > options.MaxTags {
		return nil, fault.Invalidf("a series has %d tags, and the table's max_tags is %d", len(tags), options.MaxTags)
	}
	return tags, nil
}
