package tabular

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestTimes(t *testing.T) {
	dmy, mdy := Settings{TimeZone: "UTC", DateOrder: "dmy"}, Settings{TimeZone: "UTC", DateOrder: "mdy"}
	layout := func(layout string) Settings { return Settings{TimeZone: "UTC", TimeLayout: layout} }
	for _, c := range []struct {
		settings Settings
		want     string
		texts    []string
	}{
		{Settings{}, six, these("1740895200", "1740895200000", "1740895200000000", "1740895200000000000", "1740895200.0", "20250302T060000Z",
			"2025-03-02 07:00:00+01:00", "2025-03-02t11:45+0545", "2025-03-02 01:00:00 -05", "2025-03-02 06:00:00 UTC", "2 Mar 2025 7:00 GMT+1")},
		{Settings{}, "2025-03-02T06:00:00.12Z", these("1740895200.12", "1740895200,12", "1740895200120", "2025-03-02T06:00:00,120Z", "2025-03-02T06:00:00.1200000009Z")},
		{berlin, six, these("2025-03-02 07:00", "2025/3/2 7:00:00", "02-MAR-2025 07:00", "March 2, 2025, 7:00\u202fam", six, "1740895200")},
		{utc, "2025-03-02T00:00:00Z", these("2025-03-02", "2025-03-01 24:00:00", "2025-03-02 12:00 AM")},
		{utc, "2025-03-13T12:00:00Z", these("13/03/2025 12:00", "3/13/2025 12:00 PM")},
		{utc, "2025-03-03T00:00:00Z", these("03.03.2025")},
		{dmy, six, these("02.03.2025 06:00:00", "2/3/25 6:00", "02-Mar-25 06:00", "2025-03-02 06:00")},
		{mdy, six, these("03/02/2025 06:00", "3/2/25 6:00 AM")},
		{Settings{TimeZone: "UTC", DateOrder: "ymd"}, six, these("25/03/02 06:00")},
		{Settings{EpochUnit: "ms"}, "1969-12-31T23:59:58.4995Z", these("-1500.5")},
		{layout("%Y%m%d%H%M"), six, these("202503020600")},
		{layout("%y-%j %I%p%z"), six, these("25-061 01PM+07")},
		{layout("%d %b %Y %Hh%Mm%S.%f%%"), "2025-03-02T06:00:01.5Z", these("2 Mar 2025 6h00m01.5%")},
	} {
		for _, text := range c.texts {
			t.Run(text, fileCase{file: "time;a\n" + text + ";1", settings: c.settings, points: these("a " + c.want + " 1")}.check)
		}
	}
	for _, c := range []struct {
		settings Settings
		want     string
		texts    []string
	}{
		{Settings{}, "--time-zone", these("2025-03-02 06:00:00", "2025-03-02")},
		{utc, "--date-order", these("02/03/2025", "02.03.2025 06:00", "13/03/25", "02-Mar-25")},
		{utc, "--epoch-unit", these("20250302", "20250302060000", "45718.25", "45718250000", "0")},
		{utc, "--time-layout", these("06:00:00", "2025-03-02 06:00 CET", "2025-03-02 13:00 PM", "2025-03-02 06:00:00:120", "2025-03-02 06:00+1:")},
		{utc, "not on the calendar", these("2025-02-29", "2025-13-01", "2025-03-02 24:01", "2025-03-02 06:60", "31/04/2025", "13/13/2025")},
		{mdy, "--date-order mdy", these("13/03/2025")},
		{utc, "exponent", these("1.7409E+12")},
		{utc, "64 bits", these("17408952000000000000")},
		{layout("%Y%m%d"), "--time-layout", these("2025111", "20250230", "202503021")},
		{berlin, "never came…--time-zone +01:00", these("2025-03-30 02:00", "2025-03-30 02:59:59")},
	} {
		for _, text := range c.texts {
			var got recorder
			_, err := Decode(strings.NewReader("time;a\n"+text+";1"), c.settings, &got)
			if said := fmt.Sprint(got.problems, err); len(got.points) > 0 || !says(said, fmt.Sprintf("…2: time %q…%s", text, c.want)) {
				t.Errorf("%s gave %q and %s", text, got.points, said)
			}
		}
	}
}

func TestOffsetColumn(t *testing.T) {
	fileCase{
		file:     "time,o,a\n2025-03-02 01:00,-300,1\n2025-03-02 11:45,+05:45,2\n2025-03-02 07:00,1,3\n2025-03-02 07:00,,4\n2025-03-02 07:00,-32768,5",
		settings: Settings{OffsetColumn: "o"},
		points:   these("a "+six+" 1", "a "+six+" 2"), problems: these(`4: UTC offset "1"`, `5: UTC offset ""`, "6: UTC offset"),
	}.check(t)
}

func TestNumbers(t *testing.T) {
	// Each case is a column of cells, and what each gives: "?" asks for --decimal, and "!" is refused.
	for _, c := range []struct{ separator, decimal, cells, want string }{
		{",", "", "1|-0.5|+7|1e3|.5|9223372036854775808|−2", "1|-0.5|7|1000.0|0.5|9.223372036854776e+18|-2"},
		{",", "", "1|nan|inf|1e999|0x10|1_0|1.2.3|1,23,456|12%|-|1 2", "1|!|!|!|!|!|!|!|!|!|!"},
		{",", "", "1.234", "1.234"},
		{",", "", "1,234", "?"},
		{",", "", "1,234|1.5", "?|1.5"},
		{",", "", "1,234|1,234.5|1,234,567", "1234|1234.5|1234567"},
		{"\t", "", "1.234|1,5", "?|1.5"},
		{";", "", "1,234|1.234|5", "?|?|5"},
		{";", "", "1,234|0,125|1,5E-3", "1.234|0.125|0.0015"},
		{";", "", "1.234|1234.567", "1.234|1234.567"},
		{";", "", "1.234|1.234,5|1,234", "1234|1234.5|1.234"},
		{";", "", "1,234|1,5|1.5", "?|1.5|1.5"},
		{";", "", "1 234,5|1'234|1\u00a0234\u00a0567", "1234.5|1234|1234567"},
		{";", "comma", "1,234|1.234|1.5", "1.234|1234|!"},
		{";", "point", "1,234|1.234|1,5", "1234|1.234|!"},
	} {
		want := fileCase{file: "time" + c.separator + "a\n", settings: Settings{Decimal: c.decimal}}
		results := strings.Split(c.want, "|")
		for i, cell := range strings.Split(c.cells, "|") {
			want.file += fmt.Sprintf("%d%s\"%s\"\n", 1740895200+i, c.separator, cell)
			switch problem := fmt.Sprintf("%d: …%q", i+2, cell); results[i] {
			case "?":
				want.problems = append(want.problems, problem+"…set --decimal")
			case "!":
				want.problems = append(want.problems, problem)
			default:
				want.points = append(want.points, "a "+time.Unix(int64(1740895200+i), 0).UTC().Format(time.RFC3339)+" "+results[i])
			}
		}
		t.Run(c.cells, want.check)
	}
}

func TestEvidence(t *testing.T) {
	// Past this, rows are out of sight when the first is read.
	far := strings.Repeat(strings.Repeat(" ", maxRowBytes/2)+"\n", 2)
	checkAll(t, map[string]fileCase{
		"a later day settles the first": {
			file: "time,a\n02/03/2025,1\n13/03/2025,2", settings: utc, points: these("a 2025-03-02T00:00:00Z 1", "a 2025-03-13T00:00:00Z 2"),
		},
		"both orders settle nothing": {
			file: "time,a\n02/03/2025,1\n13/03/2025,2\n03/14/2025,3", settings: utc,
			points: these("a 2025-03-13T00:00:00Z 2", "a 2025-03-14T00:00:00Z 3"), problems: these("2: …--date-order"),
		},
		"an impossible day settles nothing": {file: "time,a\n02/03/2025,1\n31/04/2025,2", settings: utc, invalid: "line 2: …--date-order"},
		"evidence out of sight":             {file: "time,a\n02/03/2025,1\n" + far + "13/03/2025,2", settings: utc, invalid: "line 2: …--date-order"},
		"the order changes": {
			file: "time,a\n02/03/2025,1\n13/03/2025,\n" + far + "03/14/2025,3", settings: utc,
			points: these("a 2025-03-02T00:00:00Z 1"), invalid: `line 6: "03/14/2025"…"02/03/2025"…--date-order`,
		},
		"the mark changes": {
			file:   "time\ta\n" + six + "\t1.234\n" + far + six + "\t1,5",
			points: these("a " + six + " 1.234"), invalid: `line 5: "1,5"…"1.234"…--decimal`,
		},
		"a zone on one row is not another's": {
			file: "time,a\n2025-03-02 05:00,2\n" + six + ",1", points: these("a " + six + " 1"), problems: these("2: …--time-zone"),
		},
	})
}
