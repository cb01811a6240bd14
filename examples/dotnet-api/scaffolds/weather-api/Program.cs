var builder = WebApplication.CreateBuilder(args);
var app = builder.Build();

app.MapGet("/forecast/{city}", (string city, IConfiguration settings) =>
    string.IsNullOrEmpty(settings["Weather:ApiKey"])
        ? Results.Problem("Weather:ApiKey is not set.")
        : Results.Ok(new Forecast(city, 21, settings["Weather:Unit"] ?? "Celsius")));

app.Run();

record Forecast(string City, int Temperature, string Unit);
