package miniostore

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/minio/minio-go/v7/pkg/notification"
)

func (c *client) PresignPut(ctx context.Context, key string, life time.Duration) (string, error) {
	url, err := c.api.PresignedPutObject(ctx, c.bucket, key, life)
	if err != nil {
		return "", err
	}
	return url.String(), nil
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
