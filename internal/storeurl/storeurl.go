// Package storeurl opens the store that a user names with --store. Of this
// module it imports only engine/store and the stores under infra.
package storeurl

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/casementdb/casement/engine/store"
	"github.com/casementdb/casement/infra/dirstore"
	"github.com/casementdb/casement/infra/miniostore"
	"github.com/casementdb/casement/infra/s3store"
)

const forms = "a store is a directory, s3://BUCKET/PREFIX, minio://HOST:PORT/BUCKET/PREFIX, or minios://… for TLS"

var (
	// A scheme has two letters or more, unlike a Windows drive.
	schemePattern = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]+)://`)
	// A slip in "://" would otherwise put the data in a local folder of that name.
	slipPattern    = regexp.MustCompile(`(?i)^\s*(s3|minios?)\s*(:|;|//)|..://|^://`)
	bucketPattern  = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{1,253}[A-Za-z0-9]$`)
	addressPattern = regexp.MustCompile(`^([A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?$`)
)

// Open opens a directory, s3://bucket/prefix, minio://host:port/bucket/prefix or,
// over TLS, minios://host:port/bucket/prefix. The prefix is optional and literal.
// It neither creates nor contacts anything. No error repeats a URL, into which
// someone may have typed a secret.
func Open(ctx context.Context, location string) (store.Store, error) {
	at, err := parse(location)
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, forms)
	}
	switch at.scheme {
	case "":
		return dirstore.New(location)
	case "s3":
		return s3store.New(ctx, at.bucket, at.prefix)
	default:
		return miniostore.New(miniostore.Config{Address: at.address, TLS: at.scheme == "minios", Bucket: at.bucket, Prefix: at.prefix})
	}
}

// place is a parsed location. A directory has no scheme.
type place struct {
	scheme, address, bucket, prefix string
}

func parse(location string) (place, error) {
	match := schemePattern.FindStringSubmatch(location)
	switch {
	case strings.TrimSpace(location) == "":
		return place{}, errors.New("the store's location is empty")
	case match == nil && slipPattern.MatchString(location):
		return place{}, errors.New("the store's location looks like a mistyped URL")
	case match == nil:
		return place{}, nil
	}
	at, rest := place{scheme: strings.ToLower(match[1])}, location[len(match[0]):]
	switch {
	case at.scheme != "s3" && at.scheme != "minio" && at.scheme != "minios":
		return place{}, fmt.Errorf("unknown kind of store %q", at.scheme+"://")
	case strings.ContainsAny(rest, "@?#"):
		return place{}, errors.New("a store's URL cannot hold @, ? or #: credentials and settings come from the environment")
	}
	if at.scheme != "s3" {
		if at.address, rest, _ = strings.Cut(rest, "/"); !addressPattern.MatchString(at.address) {
			return place{}, errors.New("the store's URL has no valid HOST:PORT")
		}
	}
	at.bucket, at.prefix, _ = strings.Cut(rest, "/")
	switch {
	case at.bucket == "":
		return place{}, errors.New("the store's URL names no bucket")
	case at.scheme == "s3" && strings.Contains(at.bucket, ":"):
		return place{}, errors.New("s3:// is followed by a bucket, not a host: set AWS_ENDPOINT_URL for another server")
	case !bucketPattern.MatchString(at.bucket):
		return place{}, errors.New("the store's URL has an invalid bucket name")
	}
	return at, nil
}
