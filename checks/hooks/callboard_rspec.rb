# RSpec loads this through SPEC_OPTS. It reports each example's result.
module CallboardReport
  FOLDER = ENV.delete("CALLBOARD_REPORTS")
  STATUS = { passed: "passed", failed: "failed" }.freeze

  def run_specs(*)
    started = (Time.now.to_f * 1_000_000).to_i
    RSpec.configuration.force(fail_fast: false)
    code = super
    tests = RSpec.world.all_examples.map do |example|
      error = example.execution_result.exception
      output = error ? [error.message, *error.backtrace&.grep_v(%r{/rspec[/-]})].join("\n").scrub[0, 20_000] : ""
      file = File.expand_path(example.metadata[:rerun_file_path])
      status = STATUS[example.execution_result.status] || "skipped"
      { file: file, title: example.full_description, status: status, output: output }
    end
    require "json"
    File.write(File.join(FOLDER, "#{started}-#{Process.pid}.report"), JSON.generate(tests: tests))
    explained = tests.any? { |test| test[:status] == "failed" } && !RSpec.world.non_example_failure
    explained && !RSpec.world.wants_to_quit ? 0 : code
  end

  RSpec::Core::Runner.prepend(self) if FOLDER
end
