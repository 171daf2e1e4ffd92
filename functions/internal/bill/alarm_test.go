package bill

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/casementdb/casement/engine/store"
)

// An alarm on a metric that is never sent stays silent for ever.
func TestTroubleSendsEveryMetricThatHasAnAlarm(t *testing.T) {
	plan := loadPlan(t)
	synctest.Test(t, func(t *testing.T) {
		bucket, _, secret := newBucket(t)
		s, stop := startStack(t, plan, bucket)
		s.client("/api/v1/datapoints", secret)(`[{"name":"m","tags":{"a":"b"},"timestamp":1000,"value":1}]`)
		stop()

		// The segment is damaged, and its seal becomes overdue, while nothing runs.
		page, err := bucket.List(t.Context(), store.ListOptions{Prefix: "tables/default/windows/"})
		must(t, err)
		_, err = bucket.Put(t.Context(), page.Objects[0].Key, []byte("damaged"), store.PutOptions{})
		must(t, err)
		time.Sleep(time.Hour)

		s, stop = startStack(t, plan, bucket)
		time.Sleep(time.Hour + time.Minute)
		stop()

		watched := 0
		for id, alarm := range plan.Alarms {
			if strings.HasPrefix(alarm.Namespace, "AWS/") {
				continue
			}
			watched++
			if !s.metrics[metric{alarm.Namespace, alarm.Metric}] {
				t.Errorf("%s watches %+v, but the functions sent only %v", id, alarm, s.metrics)
			}
		}
		if watched == 0 {
			t.Error("no alarm watches a metric of the functions'")
		}
	})
}
