package dirstore

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const (
	staleAfter = 3 * 24 * time.Hour // far longer than any write or upload may take
	sweepEvery = 24 * time.Hour
)

// prepare readies the store for a write. It creates the root only once, so a
// store that has vanished is never replaced in silence by an empty one.
func (d *directory) prepare() error {
	d.setup.Lock()
	defer d.setup.Unlock()
	if !d.prepared {
		if err := d.create(); err != nil {
			return err
		}
		d.prepared = true
	}
	if time.Since(d.lastSweep) >= sweepEvery {
		d.lastSweep = time.Now()
		sweep(d.hidden(tempFolder))
		sweep(d.hidden(uploadsFolder))
	}
	return nil
}

func (d *directory) create() error {
	if err := d.checkRoot(); err != nil {
		return err
	}
	for _, name := range []string{tempFolder, uploadsFolder} {
		if err := os.MkdirAll(d.hidden(name), folderMode); err != nil {
			return err
		}
	}
	if err := errors.Join(d.sync(d.hidden()), d.sync(d.root)); err != nil {
		return err
	}
	// A rival may have just made any folder above the root, so sync them all.
	// One that we may not open, or that is read-only, was not made for us.
	for folder := d.root; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		err := d.sync(filepath.Dir(folder))
		if err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.EROFS) && !errors.Is(err, syscall.EINVAL) {
			return err
		}
	}
	return d.checkRoot()
}

// sweep removes what dead processes left in a folder. What it cannot remove
// only takes up space, so its failures do not fail the write.
func sweep(folder string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if stat, err := entry.Info(); err == nil && time.Since(stat.ModTime()) > staleAfter {
			_ = os.RemoveAll(filepath.Join(folder, entry.Name()))
		}
	}
}
