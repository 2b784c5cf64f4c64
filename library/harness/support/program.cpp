#include "support/program.hpp"

#include <algorithm>
#include <cctype>
#include <exception>
#include <iostream>
#include <new>

namespace cohort::support {
namespace {

void print_line(const char* title, std::string message) {
  // A message may quote the user's input, line breaks included.
  std::ranges::replace_if(message, [](unsigned char c) { return std::iscntrl(c) != 0; }, ' ');
  std::cout.flush();
  std::cerr << title << message << '\n';
}

int refuse(const std::string& message) {
  print_line("error: ", message);
  return 2;
}

}  // namespace

int run_program(int argc, char** argv, const std::function<bool(const Arguments&)>& body) {
  try {
    return body(Arguments(argv + std::min(argc, 1), argv + argc)) ? 0 : 1;
  } catch (const std::bad_alloc&) {
    return refuse("the problem needs more host memory than there is");
  } catch (const std::exception& error) {
    return refuse(error.what());
  }
}

void print_notes(const std::vector<std::string>& notes) {
  for (const std::string& note : notes) print_line("note: ", note);
}

}  // namespace cohort::support
