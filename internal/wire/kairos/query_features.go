package kairos

import "github.com/casementdb/casement/engine"

// queryAggregators reads each aggregator from its options.
var queryAggregators = map[string]func(*queryParser, queryField) engine.Aggregator{
	"avg":   rangeAggregator(engine.Avg),
	"count": rangeAggregator(engine.Count),
	"first": rangeAggregator(engine.First),
	"last":  rangeAggregator(engine.Last),
	"max":   rangeAggregator(engine.Max),
	"min":   rangeAggregator(engine.Min),
	"sum":   rangeAggregator(engine.Sum),
}

func (p *queryParser) aggregator(f queryField) engine.Aggregator {
	name := f.feature()
	if parse, known := queryAggregators[name]; known {
		return parse(p, f)
	}
	f.failf("%s.%.200s invalid aggregators name", f.path, name)
	return engine.Aggregator{}
}

var samplingOptions = []string{
	"sampling", "align_sampling", "align_start_time", "align_end_time", "trim", "time_zone", "start_time", "end_time",
}

// rangeAggregator reads an aggregator that takes only the options of buckets.
func rangeAggregator(build func(engine.Sampling) engine.Aggregator) func(*queryParser, queryField) engine.Aggregator {
	return func(p *queryParser, f queryField) engine.Aggregator {
		f.allow(samplingOptions...)
		return build(p.sampling(f))
	}
}

func (p *queryParser) sampling(f queryField) engine.Sampling {
	width := queryDuration{1, engine.Milliseconds}
	if sampling := f.get("sampling"); sampling.given() {
		if width = sampling.duration(f.path); width.count == 0 {
			f.failf("%s.value must be greater than or equal to 1", sampling.path)
		}
	}
	s := engine.Sampling{
		Count:     width.count,
		Unit:      width.unit,
		Unaligned: !f.get("align_sampling").boolean(true),
		Zone:      f.get("time_zone").zone(f.path),
		Start:     f.get("start_time").instant(p.precision),
	}
	if f.get("align_end_time").boolean(false) {
		s.Label = engine.AtEnd
	}
	if f.get("align_start_time").boolean(false) {
		s.Label = engine.AtStart
	}
	return s
}

func parseQueryGrouping(f queryField) engine.Grouping {
	if name := f.feature(); name != "tag" {
		f.failf("%s.%.200s invalid group_by name", f.path, name)
		return engine.Grouping{}
	}
	f.allow("tags")
	tags := f.get("tags")
	var names []string
	tags.each(func(tag queryField) { names = append(names, tag.string()) })
	switch {
	case !tags.given():
		f.failf("%s may not be null", tags.path)
	case len(names) == 0:
		f.failf("%s may not be empty", tags.path)
	}
	return engine.ByTags(names...)
}
