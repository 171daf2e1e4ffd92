package dirstore

import (
	"errors"
	"os"
	"path/filepath"
)

// Windows cannot sync a folder; NTFS journals its names.
func syncFolder(string) error { return nil }

// Files go through os.Root because, unlike the plain functions, it lets a file
// be replaced or deleted while it is being read.

func openShared(path string) (*os.File, error) {
	return os.OpenInRoot(filepath.Dir(path), filepath.Base(path))
}

func (d *directory) rename(from, to string) error {
	from, fromErr := filepath.Rel(d.root, from)
	to, toErr := filepath.Rel(d.root, to)
	if err := errors.Join(fromErr, toErr); err != nil {
		return err
	}
	return inRoot(d.root, func(root *os.Root) error { return root.Rename(from, to) })
}

func (*directory) unlink(path string) error {
	return inRoot(filepath.Dir(path), func(root *os.Root) error { return root.Remove(filepath.Base(path)) })
}

func inRoot(folder string, do func(*os.Root) error) error {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	return errors.Join(do(root), root.Close())
}
