package s3store

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"

	"github.com/casementdb/casement/engine/store"
	"github.com/casementdb/casement/infra/internal/bucket"
)

// client implements bucket.Client.
type client struct {
	api    *s3.Client
	bucket *string
}

func versionOf(etag *string) store.Version {
	return store.Version(strings.Trim(aws.ToString(etag), `"`))
}

func etagOf(version store.Version) *string {
	if version == "" {
		return nil
	}
	return aws.String(`"` + string(version) + `"`)
}

func optional(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

func (*client) ErrorCode(err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode()
	}
	return ""
}

func (c *client) Get(ctx context.Context, key, byteRange string, ifVersion store.Version) (bucket.Object, error) {
	out, err := c.api.GetObject(ctx, &s3.GetObjectInput{Bucket: c.bucket, Key: &key, Range: optional(byteRange), IfMatch: etagOf(ifVersion)})
	if err != nil {
		return bucket.Object{}, err
	}
	object := bucket.Object{
		Body:          out.Body,
		ContentLength: -1,
		ContentRange:  aws.ToString(out.ContentRange),
		Version:       versionOf(out.ETag),
		Modified:      aws.ToTime(out.LastModified),
	}
	if out.ContentLength != nil {
		object.ContentLength = *out.ContentLength
	}
	return object, nil
}

func (c *client) Put(ctx context.Context, key string, body *bucket.Payload, opts store.PutOptions) (store.Version, error) {
	in := &s3.PutObjectInput{Bucket: c.bucket, Key: &key, Body: body, ContentLength: &body.Size, ContentMD5: &body.MD5, IfMatch: etagOf(opts.IfVersion)}
	if opts.IfAbsent {
		in.IfNoneMatch = aws.String("*")
	}
	out, err := c.api.PutObject(ctx, in)
	if err != nil {
		return "", err
	}
	return versionOf(out.ETag), nil
}

func (c *client) List(ctx context.Context, opts store.ListOptions) (entries []store.Info, more bool, err error) {
	// XML carries every valid key as it is, so keys need no URL encoding.
	in := &s3.ListObjectsV2Input{Bucket: c.bucket, Prefix: &opts.Prefix, StartAfter: optional(opts.After), MaxKeys: aws.Int32(int32(opts.Limit))}
	if opts.Folders {
		in.Delimiter = aws.String("/")
	}
	for more = true; more && len(entries) == 0; { // a page may be empty and not the last
		out, err := c.api.ListObjectsV2(ctx, in)
		if err != nil {
			return nil, false, err
		}
		for _, object := range out.Contents {
			entries = append(entries, store.Info{
				Key:      aws.ToString(object.Key),
				Size:     aws.ToInt64(object.Size),
				Version:  versionOf(object.ETag),
				Modified: aws.ToTime(object.LastModified),
			})
		}
		for _, folder := range out.CommonPrefixes {
			if name := aws.ToString(folder.Prefix); name > opts.After {
				entries = append(entries, store.Info{Key: name})
			}
		}
		more, in.ContinuationToken = aws.ToBool(out.IsTruncated), out.NextContinuationToken
		if out.IsTruncated == nil || more && in.ContinuationToken == nil {
			return nil, false, errors.New("the reply is not an S3 listing")
		}
	}
	return entries, more, nil
}

func (c *client) Delete(ctx context.Context, keys []string) error {
	objects := make([]types.ObjectIdentifier, len(keys))
	for i := range keys {
		objects[i].Key = &keys[i]
	}
	out, err := c.api.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: c.bucket, Delete: &types.Delete{Objects: objects, Quiet: aws.Bool(true)}})
	if err != nil {
		return err
	}
	for _, failure := range out.Errors {
		if code := aws.ToString(failure.Code); code != "NoSuchKey" {
			return fmt.Errorf("%q: %s: %s", aws.ToString(failure.Key), code, aws.ToString(failure.Message))
		}
	}
	return nil
}

func (c *client) StartUpload(ctx context.Context, key string) (string, error) {
	out, err := c.api.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: c.bucket, Key: &key})
	if err != nil {
		return "", err
	}
	return aws.ToString(out.UploadId), nil
}

func (c *client) PutPart(ctx context.Context, upload store.Upload, number int, body *bucket.Payload) (store.Version, error) {
	out, err := c.api.UploadPart(ctx, &s3.UploadPartInput{
		Bucket: c.bucket, Key: &upload.Key, UploadId: &upload.ID, PartNumber: aws.Int32(int32(number)),
		Body: body, ContentLength: &body.Size, ContentMD5: &body.MD5,
	})
	if err != nil {
		return "", err
	}
	return versionOf(out.ETag), nil
}

func (c *client) FinishUpload(ctx context.Context, upload store.Upload, parts []store.Part) error {
	receipts := make([]types.CompletedPart, len(parts))
	for i, part := range parts {
		receipts[i] = types.CompletedPart{PartNumber: aws.Int32(int32(part.Number)), ETag: etagOf(part.Version)}
	}
	_, err := c.api.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
		Bucket: c.bucket, Key: &upload.Key, UploadId: &upload.ID, MultipartUpload: &types.CompletedMultipartUpload{Parts: receipts},
	})
	return err
}

func (c *client) AbortUpload(ctx context.Context, upload store.Upload) error {
	_, err := c.api.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: c.bucket, Key: &upload.Key, UploadId: &upload.ID})
	return err
}
