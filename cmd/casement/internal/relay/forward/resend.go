package forward

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/casementdb/casement/cmd/casement/internal/relay/spool"
)

// The request file asks the relay to go through the refused points. Its payload
// is one of the verbs.
const (
	requestFile = "request"
	resendVerb  = "resend"
	discardVerb = "discard"
)

// pass is one way through the files that were set aside when it began.
type pass struct {
	discard bool
	refused []string
	notes   []string // obsolete once every refused file has been through
}

func (f *Forwarder) requested() bool {
	_, err := os.Stat(filepath.Join(f.dir, requestFile))
	return err == nil
}

// resend deals with one file of refused points, if that has been asked for.
func (f *Forwarder) resend(ctx context.Context) (progressed bool, err error) {
	if f.pass == nil {
		return false, nil
	}
	if len(f.pass.refused) == 0 {
		return true, f.endPass()
	}
	path := f.pass.refused[0]
	if !f.pass.discard {
		if done, err := f.resendFile(ctx, path); !done {
			return false, err
		}
	}
	if err := spool.RemoveFile(path); err != nil {
		return false, err
	}
	f.pass.refused = f.pass.refused[1:]
	return true, nil
}

// beginPass takes up a request, if there is one and no pass is under way.
func (f *Forwarder) beginPass() error {
	if f.pass != nil {
		return nil
	}
	verb, err := spool.ReadFile(filepath.Join(f.dir, requestFile))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	paths, err := asideFiles(f.dir, "")
	if err != nil {
		return err
	}
	ofKind := func(suffix string) []string {
		return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !strings.HasSuffix(path, suffix) })
	}
	f.pass = &pass{discard: string(verb) == discardVerb, refused: ofKind(refusedSuffix), notes: ofKind(replacedSuffix)}
	return nil
}

func (f *Forwarder) resendFile(ctx context.Context, path string) (done bool, err error) {
	newest, err := readReplacements(f.dir)
	if err != nil {
		return false, err
	}
	refusals, err := f.aside.read(path)
	if err != nil {
		return false, err
	}
	var p parcel
	for _, r := range newest.standing(refusals) {
		p.unsent = append(p.unsent, r.point)
	}
	if err := f.sender.send(ctx, &p); err != nil || len(p.unsent) > 0 {
		return false, err
	}
	err = f.aside.keep(&p)
	return err == nil, err
}

func (f *Forwarder) endPass() error {
	for _, path := range f.pass.notes {
		if err := spool.RemoveFile(path); err != nil {
			return err
		}
	}
	if err := f.aside.load(); err != nil {
		return err
	}
	if err := spool.RemoveFile(filepath.Join(f.dir, requestFile)); err != nil {
		return err
	}
	f.log.Info("the points that were set aside have been dealt with", "discarded", f.pass.discard)
	f.pass = nil
	return f.hold.Move(f.progress.Delivered, f.aside.bytes)
}
