//go:build race

package bill

const racing = true
