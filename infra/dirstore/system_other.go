//go:build !windows

package dirstore

import (
	"os"
	"syscall"
)

func syncFolder(path string) error { return syncPath(path, os.O_RDONLY) }

// openShared opens a file for reading. O_NONBLOCK changes nothing for a regular
// file, but spares the calls with which Go would set and clear it.
func openShared(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

func (*directory) rename(from, to string) error { return os.Rename(from, to) }

func (*directory) unlink(path string) error { return os.Remove(path) }
