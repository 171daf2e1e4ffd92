package s3store

import (
	"errors"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/casementdb/casement/engine/store"
	"github.com/casementdb/casement/infra/internal/bucket"
)

func TestOnlyAmazonIsTrustedToDeleteByVersion(t *testing.T) {
	none := filepath.Join(t.TempDir(), "none")
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": "", "AWS_ENDPOINT_URL_S3": "", "AWS_REGION": "eu-central-1",
		"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_CONFIG_FILE": none, "AWS_SHARED_CREDENTIALS_FILE": none, "AWS_PROFILE": "", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "false",
	} {
		t.Setenv(name, value)
	}
	for variable, want := range map[string]bool{"NO_ENDPOINT": true, "AWS_ENDPOINT_URL": false, "AWS_ENDPOINT_URL_S3": false} {
		t.Run(variable, func(t *testing.T) {
			t.Setenv(variable, "http://127.0.0.1:1")
			s, err := New(t.Context(), "bucket", "") // which makes no request
			if _, got := s.(store.VersionDeleter); err != nil || got != want {
				t.Errorf("it deletes by version: %t (error: %v)", got, err)
			}
		})
	}
}

func TestDeleteVersionSendsItsCondition(t *testing.T) {
	for _, c := range []struct {
		status int
		code   string
		want   error
	}{
		{http.StatusNoContent, "", nil},
		{http.StatusPreconditionFailed, "PreconditionFailed", store.ErrConflict},
		{http.StatusConflict, "ConditionalRequestConflict", store.ErrConflict},
		{http.StatusNotFound, "NoSuchKey", store.ErrNotFound},
	} {
		var sent []string
		answer := bucket.RoundTripper(func(r *http.Request) (*http.Response, error) { // in place of the network
			sent = append(sent, r.Method+" "+r.URL.Path+" "+r.Header.Get("If-Match"))
			if c.code == "" {
				return &http.Response{StatusCode: c.status, Body: http.NoBody}, nil
			}
			return &http.Response{StatusCode: c.status, Body: io.NopCloser(strings.NewReader("<Error><Code>" + c.code + "</Code></Error>"))}, nil
		})
		s, err := bucket.New(newClient(s3.New(s3.Options{Region: "eu-central-1", HTTPClient: answer}), "bucket"), new(bucket.Clock), "data")
		if err != nil {
			t.Fatal(err)
		}
		if err := s.(store.VersionDeleter).DeleteVersion(t.Context(), "k", ""); err == nil {
			t.Error("a delete with no version passed")
		}
		err = s.(store.VersionDeleter).DeleteVersion(t.Context(), "k", "v1")
		if !errors.Is(err, c.want) || strings.Join(sent, ",") != `DELETE /data/k "v1"` {
			t.Errorf("%q gave %v, want %v", sent, err, c.want)
		}
	}
}
