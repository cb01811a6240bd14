//! Every case file in evals/, as a test.

skilljig::harness!();
