package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/msmq/msmq/sniff/show"
)

// output is the flags that say how to print.
type output struct {
	json      bool
	colorWhen colorWhen
	// streaming is set by the commands that print while they read.
	streaming bool
}

// colorWhen is a flag value.
type colorWhen string

func (c *colorWhen) String() string { return string(*c) }
func (c *colorWhen) Type() string   { return "WHEN" }

func (c *colorWhen) Set(text string) error {
	if text != "auto" && text != "always" && text != "never" {
		return errors.New("give auto, always or never")
	}
	*c = colorWhen(text)
	return nil
}

func (o *output) addJSONFlag(c *cobra.Command, what string) {
	c.Flags().BoolVar(&o.json, "json", false, "print "+what)
}

func (o *output) addColorFlag(c *cobra.Command) {
	o.colorWhen = "auto"
	c.Flags().Var(&o.colorWhen, "color", "colour the text: auto, always or never")
}

func (a *app) color() show.Color {
	return show.Color(a.colorWhen == "always" ||
		a.colorWhen == "auto" && isTerminal(a.stdout) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb")
}
