package miniostore

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/minio/minio-go/v7/pkg/notification"
)

// PresignPut signs a header that the uploader does not send. MinIO, unlike S3, obeys
// an unsigned one, and would copy to the key whatever the signer can read. It takes
// a signed header's value from the query if the request lacks it.
func (c *client) PresignPut(ctx context.Context, key string, life time.Duration) (string, error) {
	const copySource, none = "x-amz-copy-source", "none"
	signed, err := c.api.PresignHeader(ctx, http.MethodPut, c.bucket, key, life,
		url.Values{copySource: {none}}, http.Header{http.CanonicalHeaderKey(copySource): {none}})
	if err != nil {
		return "", err
	}
	return signed.String(), nil
}

// Notify needs no setting on the server. Unlike S3, this stream does not encode keys.
func (c *client) Notify(ctx context.Context, prefix string, created func(key string)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for event := range c.api.ListenBucketNotification(ctx, c.bucket, prefix, "", []string{string(notification.ObjectCreatedAll)}) {
		if event.Err != nil {
			return event.Err
		}
		for _, record := range event.Records {
			created(record.S3.Object.Key)
		}
	}
	return cmp.Or(ctx.Err(), errors.New("the stream of events has ended"))
}
