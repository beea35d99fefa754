; A snippet: bare instructions, whose undefined names are inputs.
%product = fmul contract float %a, %b
%sum = fadd contract float %product, %c
