package main

import (
	"iter"
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/casementdb/casement/engine"
)

const (
	ovenTemperature = "oven.temperature"
	linePower       = "line.power_kw"
	beltSpeed       = "belt.speed"
	logLines        = "gateway.log_lines"
)

const linesOnSite = 4

var sites = []string{"north", lateSite, "harbour"}

// reading is a point. Its first tag is the site, and a sensor's second is the line.
type reading struct {
	at     time.Time
	metric string
	tags   []engine.Tag
	value  engine.Value
}

func (r reading) site() string { return r.tags[0].Value }

// readings yields a point of every series for each minute. The load follows the day's shifts.
func readings(from, to time.Time) iter.Seq[reading] {
	return func(yield func(reading) bool) {
		random := rand.New(rand.NewPCG(1, 1))
		drift := make([]float64, len(sites))
		for at := from.Truncate(time.Minute); at.Before(to); at = at.Add(time.Minute) {
			for s, name := range sites {
				site := engine.Tag{Name: "site", Value: name}
				drift[s] = 0.98*drift[s] + 0.02*random.NormFloat64()
				hour := float64(at.Unix())/3600 - 2*float64(s)
				load := 0.6 + 0.3*math.Tanh(3*math.Sin((hour-6)*math.Pi/12)) + drift[s]/2
				sensor := func(metric string, line int, mean, noise float64) reading {
					value := math.Round(10*(mean+noise*random.NormFloat64())) / 10
					return reading{at, metric, []engine.Tag{site, {Name: "line", Value: strconv.Itoa(line)}}, engine.Double(value)}
				}

				logFile := engine.Tag{Name: "file", Value: at.UTC().Format("gateway-2006-01-02T15.log")}
				minute := []reading{{at, logLines, []engine.Tag{site, logFile}, engine.Long(int64(200*load) + random.Int64N(30))}}
				for line := 1; line <= linesOnSite; line++ {
					minute = append(minute,
						sensor(ovenTemperature, line, 165+6*float64(s)+float64(line)+25*load, 0.8),
						sensor(linePower, line, (70+18*float64(s))*load, 1.5),
						sensor(beltSpeed, line, 12*load, 0.2))
				}
				for _, r := range minute {
					if !yield(r) {
						return
					}
				}
			}
		}
	}
}
