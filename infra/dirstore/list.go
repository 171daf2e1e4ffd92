package dirstore

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/casementdb/casement/engine/store"
	"github.com/casementdb/casement/internal/storerule"
)

func (d *directory) List(ctx context.Context, opts store.ListOptions) (_ store.Page, err error) {
	defer storerule.Wrap(&err, "list", opts.Prefix)
	if err := ctx.Err(); err != nil {
		return store.Page{}, err
	}
	list := listing{root: d.root, opts: opts, pager: storerule.NewPager(opts)}
	if start := opts.Prefix[:strings.LastIndexByte(opts.Prefix, '/')+1]; d.mayHoldKeys(start) {
		if _, err := list.walk(ctx, start); err != nil {
			return store.Page{}, err
		}
	}
	if err := d.checkRoot(); err != nil {
		return store.Page{}, err
	}
	return list.pager.Page(), nil
}

func (d *directory) mayHoldKeys(folder string) bool {
	_, err := d.path(folder + "k")
	return err == nil
}

// listing walks the tree in the order of its keys. It names a folder as the
// prefix of those keys: empty for the root, and otherwise ending in "/".
type listing struct {
	root  string
	opts  store.ListOptions
	pager *storerule.Pager
}

func (l *listing) path(name string) string { return filepath.Join(l.root, filepath.FromSlash(name)) }

// walk adds what lies below a folder, and reports whether the page takes more.
func (l *listing) walk(ctx context.Context, folder string) (more bool, err error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	names, err := l.children(folder)
	if err != nil {
		return false, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !l.reaches(name) })
	slices.Sort(names) // with its "/", a folder sorts where its keys do
	for _, name := range names {
		switch {
		case !isFolder(name):
			more, err = l.addObject(name)
		case l.opts.Folders:
			more, err = l.addFolder(name)
		default:
			more, err = l.walk(ctx, name)
		}
		if !more || err != nil {
			return false, err
		}
	}
	return true, nil
}

func isFolder(name string) bool { return strings.HasSuffix(name, "/") }

// reaches reports whether the entry is wanted, or is a folder in which the range begins.
func (l *listing) reaches(name string) bool {
	return l.pager.Wants(name) ||
		isFolder(name) && !l.opts.Folders && strings.HasPrefix(name, l.opts.Prefix) && strings.HasPrefix(l.opts.After, name)
}

func (l *listing) addObject(key string) (more bool, err error) {
	stat, err := os.Stat(l.path(key))
	if absent(err) || err == nil && !stat.Mode().IsRegular() {
		return true, nil
	}
	return err == nil && l.pager.Add(describe(key, stat)), err
}

func (l *listing) addFolder(folder string) (more bool, err error) {
	filled, err := l.holdsFile(folder)
	return !filled || l.pager.Add(store.Info{Key: folder}), err
}

// holdsFile tells a folder of keys from an empty one, such as a crash may leave.
func (l *listing) holdsFile(folder string) (bool, error) {
	names, err := l.children(folder)
	if err != nil {
		return false, err
	}
	for _, name := range names {
		if !isFolder(name) {
			return true, nil
		}
		if filled, err := l.holdsFile(name); filled || err != nil {
			return filled, err
		}
	}
	return false, nil
}

// children returns the full names of a folder's entries, in no order.
func (l *listing) children(folder string) ([]string, error) {
	entries, err := os.ReadDir(l.path(folder))
	if err != nil && !absent(err) {
		return nil, err
	}
	var names []string
	stem := l.opts.Prefix[min(len(folder), len(l.opts.Prefix)):]
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), stem) {
			continue
		}
		name, isDir := folder+entry.Name(), entry.IsDir()
		if name == hiddenFolder {
			continue
		}
		if entry.Type()&fs.ModeSymlink != 0 { // Get follows links, so a listing must too
			target, err := os.Stat(l.path(name))
			if err != nil {
				return nil, err
			}
			isDir = target.IsDir()
		}
		if isDir {
			name += "/"
		}
		names = append(names, name)
	}
	return names, nil
}
