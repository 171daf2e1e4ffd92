//go:build !race

package bill

const racing = false
