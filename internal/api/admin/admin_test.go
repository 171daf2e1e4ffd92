package admin_test

import (
	"net/url"
	"slices"
	"testing"

	"github.com/casementdb/casement/engine"
)

func TestDeleteTakesWhatItSelects(t *testing.T) {
	s := newServer(t)
	s.write("m", "a", "[1000,1],[2000,2],[3000,3],[4000,4]")
	s.write("m", "b", "[2500,5]")
	s.write("other", "a", "[2000,6]")
	const body = `{"start_absolute":2000,"end_absolute":3000,"metrics":[{"name":"m","tags":{"host":["a"]}},{"name":"none"}]}`

	for _, dryRun := range []string{"?dry_run", "?dry_run=true", "/?dry_run=1&precision=ms"} {
		s.expect(deletePoints+dryRun, body, 200,
			`{"metrics":[{"name":"m","series":1,"points":2,"first":"1970-01-01T00:00:02Z","last":"1970-01-01T00:00:03Z"},`+
				`{"name":"none","series":0,"points":0,"first":null,"last":null}]}`)
	}
	s.wantPoints("m", "[1000,1],[2000,2],[2500,5],[3000,3],[4000,4]")

	s.expect(deletePoints, body, 204, "")
	s.wantPoints("m", "[1000,1],[2500,5],[4000,4]")
	s.wantPoints("other", "[2000,6]")
	if !slices.Equal(s.deleted, []string{engine.DefaultTable}) {
		t.Errorf("maintenance was hastened for %q", s.deleted)
	}

	s.write("m", "a", "[2000,7]")
	s.expect(deletePoints, `{"start_absolute":0,"metrics":[{"name":"m","tags":{"host":"regex:z.*"}}]}`, 204, "")
	s.expect(deletePoints+"?precision=s&dry_run=false", `{"start_absolute":4,"metrics":[{"name":"m"}]}`, 204, "")
	s.wantPoints("m", "[1000,1],[2000,7],[2500,5]")
}

func TestDeleteTakesWhatClientsSend(t *testing.T) {
	for _, body := range []string{
		`{"start_absolute":1,"cache_time":0,"metrics":[{"name":"m","tags":{},"group_by":[],"aggregators":[],"limit":0}]}`,
		`{"start_relative":{"value":100,"unit":"YEARS"},"end_absolute":null,"time_zone":"UTC","plugins":[],
		  "metrics":[{"name":"m","order":"asc","exclude_tags":false,"plugins":[]}]}`,
		`{"start_absolute":1,"metrics":[{"name":"m","group_by":[{"name":"tag","tags":["host"]}],
		  "aggregators":[{"name":"sum","align_sampling":true,"start_time":0,"sampling":{"value":"1","unit":"days"}}]}]}`,
	} {
		s := newServer(t)
		s.write("m", "a", "[1000,1]")
		s.expect(deletePoints, body, 204, "")
		s.wantPoints("m", "")
	}
}

func TestADoubtfulDeleteDeletesNothing(t *testing.T) {
	s := newServer(t)
	s.write("m", "a", "[1000,1]")
	for members, why := range map[string]string{
		`"start_absolute":0,"end_absolut":5`:                                `unknown field \"end_absolut\"`,
		`"start_absolute":0,"dry_run":true`:                                 `unknown field \"dry_run\"`,
		`"start_absolute":0,"tags":{"host":"b"}`:                            `unknown field \"tags\"`,
		`"start_absolute":5000,"start_absolute":0`:                          `\"start_absolute\" twice`,
		`"start_relative":{"value":99,"unit":"years","units":"days"}`:       `query.start_relative has the unknown field \"units\"`,
		`"start_absolute":0,"start_relative":{"value":1,"unit":"days"}`:     "start_relative would be ignored",
		`"start_absolute":0,"end_relative":{"value":9,"value":1,"unit":""}`: `\"value\" twice`,
		`"end_absolute":5000`:                                               "time must be set",
	} {
		s.expect(deletePoints, `{`+members+`,"metrics":[{"name":"m"}]}`, 400, why)
	}
	for members, why := range map[string]string{
		`"name":"m","tag":{"host":["b"]}`:          `query.metric[1] has the unknown field \"tag\"`,
		`"name":"m","Tags":{"host":["b"]}`:         `unknown field \"Tags\"`,
		`"name":"m","tags":{"host":"b"},"tags":{}`: `\"tags\" twice`,
		`"name":"m","tags":{"a":"b","a":"c"}`:      `\"a\" twice`,
		`"name":"m","tags":{"host":[]}`:            "tags.host lists no value",
		`"name":"m","tags":{"host":null}`:          "must not be null or empty",
		`"name":"m","tags":["host"]`:               "must be an object",
		`"name":"m","tags":{"host":"regex:("}`:     "query.metric[1]: the pattern",
		`"name":"m","limit":"1"`:                   "limit does not narrow",
		`"name":"m","filter":{"gt":5}`:             `unknown field \"filter\"`,
		`"name":""`:                                "may not be empty",

		`"name":"m","aggregators":[{"name":"filter","filter_op":"lt","threshold":5}]`:    "filter does not narrow",
		`"name":"m","aggregators":[{"name":"trim","trim":"first"}]`:                      "trim does not narrow",
		`"name":"m","aggregators":[{"name":"last"}]`:                                     "last does not narrow",
		`"name":"m","aggregators":[{"name":"sum","start_time":5000}]`:                    "start_time does not narrow",
		`"name":"m","aggregators":[{"name":"sum","above":5}]`:                            "above",
		`"name":"m","aggregators":[{"name":"sum","sampling":{"unit":"days","valu":1}}]`:  `unknown field \"valu\"`,
		`"name":"m","group_by":[{"name":"tag","tags":["host"],"group":{"host":"b"}}]`:    "group",
		`"name":"m","group_by":[{"name":"value","range_size":1,"name":"tag","tags":[]}]`: `\"name\" twice`,
	} {
		s.expect(deletePoints, `{"start_absolute":0,"metrics":[{"name":"m"},{`+members+`}]}`, 400, why)
	}
	for parameters, why := range map[string]string{
		"?dryrun": `unknown parameter \"dryrun\"`, "?dry-run=true": "dry-run", "?dry_run=yes": "true or false",
		"?dry_run;x": "cannot be read", "?dry_run=false&dry_run": "twice", "?host=b": "host",
	} {
		s.expect(deletePoints+parameters, `{"start_absolute":0,"metrics":[{"name":"m"}]}`, 400, why)
		s.expect("DELETE /api/v1/metric/m"+parameters, "", 400, why)
	}
	s.expect(deletePoints, `{"start_absolute":0,"metrics":[]}`, 400, "at least 1")
	s.expect("DELETE /api/v1/metric/m", `{"tags":{"host":"b"}}`, 400, "takes no body")
	s.expect("DELETE /api/v1/metric/", "", 400, "empty")
	s.expect("DELETE /t/nowhere/api/v1/metric/m", "", 404, "nowhere")
	s.wantPoints("m", "[1000,1]")
	if len(s.deleted) > 0 {
		t.Errorf("maintenance was hastened for %q", s.deleted)
	}
}

func TestDeleteMetric(t *testing.T) {
	s := newServer(t)
	s.write("hall", "a", "[1000,1]")
	for name, path := range map[string]string{
		"hall/oven": "hall/oven", "hall/": "hall/", "x/../hall": "x/../hall", "/hall//a": "/hall//a",
		"hall/°C 5%?": url.PathEscape("hall/°C 5%?"),
	} {
		s.write(name, "a", "[-1000,1],[99999999999999,2]")
		s.expect("DELETE /api/v1/metric/"+path+"?dry_run", "", 200, `"series":1,"points":2,"first":"1969-12-31T23:59:59Z"`)
		s.wantPoints(name, "[-1000,1],[99999999999999,2]")
		s.expect("DELETE /t/default/api/v1/metric/"+path, "", 204, "")
		s.wantPoints(name, "")
	}
	s.expect("DELETE /api/v1/metric/unknown", "", 204, "")
	s.wantPoints("hall", "[1000,1]")
	s.expect("GET /api/v1/metricnames", "", 200, `{"results":["hall"]}`)
}

func TestWindows(t *testing.T) {
	s := newServer(t)
	s.expect("GET /api/v1/windows", "", 200, "[]")
	s.write("m", "a", "[3600000,1]")
	s.write("m", "a", "[3600001,1],[99999999999999,1]")
	s.expect("GET /api/v1/windows", "", 200, `[{"start":"1970-01-01T01:00:00Z","size":"1h","state":"freezing","objects":2,"bytes":`)
	s.maintain(engine.MaintainOptions{Offline: true})
	s.expect("GET /api/v1/windows", "", 200, `"state":"frozen","objects":1,`)
	s.expect("GET /api/v1/windows", "", 200, `"reason":""},{"start":"5138-11-16T09:00:00Z","size":"1h","state":"future"`)
	s.expect("GET /api/v1/windows?table=plant", "", 400, "takes none")
	s.expect("GET /t/nowhere/api/v1/windows", "", 404, "nowhere")
}
