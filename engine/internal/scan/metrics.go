package scan

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/casementdb/casement/engine/internal/layout"
	"github.com/casementdb/casement/engine/internal/model"
	"github.com/casementdb/casement/engine/store"
)

// Metrics returns the sorted names that begin with prefix.
func (s *Scanner) Metrics(ctx context.Context, prefix string) ([]string, error) {
	names := nameSet{names: map[string]struct{}{}}
	var deleted model.Tombstones
	for v, err := range s.views(ctx, "", model.Always()) {
		if err != nil {
			return nil, err
		}
		deleted = deleted.Add(v.tombstones...)
		err = Each(ctx, v.Windows, func(ctx context.Context, _ int, w layout.Window) error {
			return s.addMetrics(ctx, &names, v.State.Unit, w, prefix)
		})
		if err != nil {
			return nil, err
		}
	}
	// Only its points can tell whether a delete has left anything of a metric.
	checked := map[string]bool{}
	for _, tombstone := range deleted {
		if _, listed := names.names[tombstone.Metric]; !listed || checked[tombstone.Metric] {
			continue
		}
		checked[tombstone.Metric] = true
		found, err := s.Any(ctx, Request{Metric: tombstone.Metric, Range: model.Always()})
		if err != nil {
			return nil, err
		}
		if !found {
			delete(names.names, tombstone.Metric)
		}
	}
	return slices.Sorted(maps.Keys(names.names)), nil
}

type nameSet struct {
	mu    sync.Mutex
	names map[string]struct{}
}

func (n *nameSet) add(name string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if _, ok := n.names[name]; !ok {
		n.names[strings.Clone(name)] = struct{}{}
	}
}

func (s *Scanner) addMetrics(ctx context.Context, names *nameSet, unit model.Unit, w layout.Window, prefix string) error {
	windows := []layout.Window{w}
	for try := 1; ; try++ {
		err := s.addDirectories(ctx, names, unit, windows, prefix)
		if !errors.Is(err, store.ErrNotFound) {
			return err
		}
		if try == layout.Tries {
			return s.table.BacklogError(w, "they keep being replaced during the read")
		}
		listing, err := s.table.List(ctx, w.Range(unit), layout.Visible)
		if err != nil {
			return err
		}
		windows = listing.Windows
	}
}

func (s *Scanner) addDirectories(ctx context.Context, names *nameSet, unit model.Unit, windows []layout.Window, prefix string) error {
	files, err := s.openLive(ctx, unit, windows)
	if err != nil {
		return err
	}
	for _, f := range files {
		for stretch, err := range f.Directory(ctx, prefix) {
			if err != nil {
				return err
			}
			names.add(stretch.Metric)
		}
	}
	return nil
}
