package write

import (
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strconv"
	"strings"

	"github.com/klauspost/compress/snappy"

	"github.com/casementdb/casement/internal/api/route"
	"github.com/casementdb/casement/internal/telemetry"
	"github.com/casementdb/casement/internal/wire/intake"
	"github.com/casementdb/casement/internal/wire/remotewrite"
)

const (
	maxRemoteSent     = 32 << 20
	maxRemoteInflated = 64 << 20
	// maxSnappyRatio is the most by which snappy can shrink anything.
	maxSnappyRatio = 22
)

// errVersion has the status on which a sender of 2.0 falls back.
var errVersion = route.Errorf(http.StatusUnsupportedMediaType, "only remote write 1.0 is served: send prometheus.WriteRequest, compressed with snappy")

// remoteWrite serves Prometheus's protocol, whose senders repeat a request on a 5xx alone.
func (h *handler) remoteWrite(w http.ResponseWriter, r *http.Request) error {
	_, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // 1.0 senders may give any type
	encoding := r.Header.Get("Content-Encoding")
	if message := parameters["proto"]; message != "" && message != "prometheus.WriteRequest" || encoding != "" && !strings.EqualFold(encoding, "snappy") {
		return errVersion
	}
	var report remotewrite.Report
	err := h.write(w, r, func(claim *claim, sink intake.Tally) error {
		message, err := inflate(r, claim)
		if err != nil {
			return err
		}
		report, err = remotewrite.Decode(message, sink)
		sink.Refused(report.Refused)
		return err
	})
	if errors.Is(err, remotewrite.ErrVersion2) {
		return errVersion
	} else if err != nil {
		return retryIfLate(err)
	}
	telemetry.CountUnstored(r.Context(), report.Histograms, report.Exemplars)

	stored := report.Samples - report.Refused
	w.Header().Set("X-Prometheus-Remote-Write-Samples-Written", strconv.Itoa(stored))
	w.Header().Set("X-Prometheus-Remote-Write-Histograms-Written", "0")
	w.Header().Set("X-Prometheus-Remote-Write-Exemplars-Written", "0")
	if report.Refused+report.Histograms == 0 {
		w.WriteHeader(http.StatusNoContent)
		return nil
	}
	// A 2xx would acknowledge what is not stored. The headers must stay, so this is no error to return.
	route.Form(route.TextForm).Fail(w, &route.Error{Status: http.StatusBadRequest, Messages: shortfall(report, stored)})
	return nil
}

func shortfall(report remotewrite.Report, stored int) []string {
	messages := []string{fmt.Sprintf("%d samples were stored", stored)}
	if report.Refused > 0 {
		messages = append(messages, fmt.Sprintf("%d were refused, the first for %s", report.Refused, report.Problem))
	}
	if report.Histograms > 0 {
		messages = append(messages, fmt.Sprintf("%d native histograms were not stored: send classic ones", report.Histograms))
	}
	if report.Exemplars > 0 {
		messages = append(messages, fmt.Sprintf("%d exemplars were not stored", report.Exemplars))
	}
	return messages
}

// inflate judges the size that the body states before it allocates any.
func inflate(r *http.Request, claim *claim) ([]byte, error) {
	body, err := route.SentBody(r, maxRemoteSent)
	if err != nil {
		return nil, err
	}
	sent, err := io.ReadAll(claim.meter(body))
	if err != nil {
		return nil, err
	}
	notSnappy := route.Errorf(http.StatusBadRequest, "the body is not in snappy's block format")
	size, err := snappy.DecodedLen(sent)
	if size > maxRemoteInflated {
		return nil, route.Errorf(http.StatusRequestEntityTooLarge, "the request body after snappy is larger than the limit of %d MiB", maxRemoteInflated>>20)
	} else if err != nil || size > maxSnappyRatio*len(sent) {
		return nil, notSnappy
	}
	if err := claim.reserve(size); err != nil {
		return nil, err
	}
	message, err := snappy.DecodeStrict(nil, sent)
	if err != nil {
		return nil, notSnappy
	}
	return message, nil
}
