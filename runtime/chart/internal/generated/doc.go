// Package generated makes the template functions that return something new each time, such as a password
// or a certificate, return what is in use already.
//
// A value is known by the fields of the objects where it ends up, and by the item of the loop that asked for it.
// Its place in the templates only breaks ties. A [Keeper] takes these steps:
//
//  1. It runs the templates with the value that each place had. If that gives the last output again, it is done.
//  2. It runs them with a stand-in for each value, to see where each call's result goes (survey.go).
//  3. It gives each call the stored value that went there before (match.go).
//  4. A call that is left over gets what the live object holds there (recover.go), or else a new value.
//  5. It runs the templates with those values, and refuses the output if a value in use is lost (guard.go).
//
// Step 5 looks only at the output, so a mistake in the steps before it is a refusal and not a loss.
package generated
