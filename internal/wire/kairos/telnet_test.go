package kairos

import (
	"math"
	"testing"
)

var telnetCases = map[string]string{
	"put load 1740895200 0.5 fqdn=gw1  \r\n": "load[{fqdn gw1}] 1740895200000 double(0.5)",
	"put m 1740895200123 97 a=b  c=d\n":      "m[{a b} {c d}] 1740895200123 long(97)",
	"put m 2999999999 1e-05 \n":              "m[{add tag}] 2999999999000 double(1e-05)",
	"put m 3000000000 1.0E-5 a=b":            "m[{a b}] 3000000000 double(1e-05)",
	"put m -1 18446744073709551615 a=b":      "m[{a b}] -1000 double(1.8446744073709552e+19)",
	"putm\tm 5 -3 é=x=y kairos_opt.ttl=60":   "m[{é x=y}] 5 long(-3) 1m0s",
	`puts "my m" 5 "say "hi"!" "a=b c"`:      `my m[{a b c}] 5 text(say "hi"!)`,
	`puts m 5 "" kairos_opt.ttl=0`:           "m[{add tag}] 5 text()",
	" \r\n":                                  "blank",
	"version\r\n":                            "version",
	"GET / HTTP/1.1":                         `unknown command "GET": use put, putm, puts or version`,
	"put m 1":                                "a put needs a name, a timestamp and a value",
	"put m 1.5 1":                            `timestamp "1.5" is not a whole number`,
	"put m 1 -nan":                           `value "-nan" is not a finite number`,
	"put m 1 inf":                            `value "inf" is not a finite number`,
	"put m 1 1 a=":                           `tag "a=" is not name=value`,
	`put m 1 1 a="b c"`:                      `tag "c\"" is not name=value`,
	`put m 1 1 a=b "c=d`:                     "a quote is not closed",
	"put m 1 1 kairos_opt.ttl=x":             `kairos_opt.ttl must be from 0 to 9223372036 seconds, not "x"`,
	"put refused 1 1":                        "invalid request",
}

func describeTelnetLine(point *TelnetPoint, line string) string {
	command, err := point.Parse([]byte(line))
	var sink lineSink
	if err == nil && command == TelnetPut {
		err = point.AddTo(&sink)
	}
	switch {
	case err != nil:
		return err.Error()
	case command == TelnetBlank:
		return "blank"
	case command == TelnetVersion:
		return "version"
	default:
		return sink.points[0]
	}
}

func TestTelnetParse(t *testing.T) {
	for line, want := range telnetCases {
		if got := describeTelnetLine(new(TelnetPoint), line); got != want {
			t.Errorf("%q gave %s, want %s", line, got, want)
		}
	}
}

// A line means the same whatever came before it, and gives no NaN or infinity.
func FuzzTelnetParse(f *testing.F) {
	for line := range telnetCases {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		var fresh, used TelnetPoint
		describeTelnetLine(&used, "puts old 9 text old=tag kairos_opt.ttl=9")
		if got, want := describeTelnetLine(&used, line), describeTelnetLine(&fresh, line); got != want {
			t.Errorf("after another line: %s, want %s", got, want)
		}
		if value, _ := fresh.value.Double(); math.IsNaN(value) || math.IsInf(value, 0) {
			t.Errorf("value %v", value)
		}
	})
}

func BenchmarkTelnetParse(b *testing.B) {
	line := []byte("put system.cpu.usage 1740895200 97.25 host=gw1 site=north cpu=3\n")
	var point TelnetPoint
	b.ReportAllocs()
	for b.Loop() {
		if _, err := point.Parse(line); err != nil {
			b.Fatal(err)
		}
	}
}
