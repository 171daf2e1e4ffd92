package model

import "time"

// Stamp is the moment of a write or delete, in microseconds since the epoch.
type Stamp int64

// StampAt returns the stamp of an instant.
func StampAt(t time.Time) Stamp { return Stamp(t.UnixMicro()) }

// Time returns the stamp's instant.
func (s Stamp) Time() time.Time { return time.UnixMicro(int64(s)).UTC() }

// Expiry is the second since the epoch from which a point's ttl hides it, or 0
// for a point with no ttl.
type Expiry int64

// Passed reports whether the point is hidden at this second.
func (e Expiry) Passed(now int64) bool { return e != 0 && int64(e) <= now }
